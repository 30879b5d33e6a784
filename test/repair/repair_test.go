package repair_test

import (
	"context"
	"net/http"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = Describe("Repair", func() {
	It("starts every VM that is off or suspended, though the whole cluster is down", func() {
		names := runningPool(3, nil)
		clones := s.CountClones()

		Expect(s.VCD.Suspend(names[0])).To(Succeed())
		Expect(s.VCD.PowerOff(names[1])).To(Succeed())
		Expect(s.VCD.PowerOff(names[2])).To(Succeed())
		awaitEvent(names[0], "RepairPowerOn", "suspended (attempt 1 of 2)")
		for _, name := range names {
			awaitEvent(name, "Repaired")
		}
		s.AwaitRunning(3, HaveField("Name", BeElementOf(names)))
		Expect(clones()).To(BeZero())
		Eventually(metrics).Should(MatchRegexp(`mcm_vcd_repairs_total\{action="power_on",result="done"\} [1-9]`))
	})

	It("resets the only node of a cluster, and forgets that after a healthy spell", Label("fast"), func() {
		name := runningPool(1, oneQuickReset)[0]

		Expect(s.VCD.Hang(name)).To(Succeed())
		awaitEvent(name, "Repaired")
		s.AwaitRunning(1, HaveField("Name", name), HaveField("Annotations", HaveKey(api.AnnotationRepairs)))
		Expect(s.VM(name).Boots).To(Equal(2))
		Expect(s.Run("describe", "machine", name)).To(shoot.Containing("Cloning template", "Cloned VM", "user data", "power on", "Resetting the VM", "Ready again"))

		s.UseFlags("--repair-forget-after=1s")
		Eventually(s.Machine(name)).ShouldNot(HaveField("Annotations", HaveKey(api.AnnotationRepairs)))
	})

	It("makes no extra reset when it is killed in mid-repair, and then leaves the Machine to MCM", func() {
		name := runningPool(1, oneQuickReset)[0]
		Expect(s.VCD.AddFault(vcdsim.Fault{Path: "action/reset", Effect: vcdsim.HoldTask})).To(Succeed())
		Expect(s.VCD.Break(name)).To(Succeed())
		Eventually(s.VCD.Stats).Should(HaveField("RunningTasks", 1))

		s.Controller.Current().Kill()
		s.VCD.ClearFaults()
		awaitEvent(name, "RepairGaveUp", "after 1 resets")
		Eventually(func() vcdsim.VM { return s.VM(name) }).Should(HaveField("Boots", 2))

		s.UseFlags(shoot.FailAtOnce)
		awaitReplacementOf(name)
	})

	It("replaces a Machine whose VM has vanished, past a volume and a budget", Label("fast"), func(ctx context.Context) {
		name := runningPool(1, nil)[0]
		s.AddPod(ctx, "database", name, s.AddNamedDisk(ctx, "data"))
		s.KeepOnePod(ctx)

		Expect(s.VCD.Vanish(name)).To(Succeed())
		awaitEvent(name, "RepairReplace")
		awaitReplacementOf(name)
	})

	It("resets nothing while most nodes are down", func() {
		names := runningPool(3, nil)
		for _, name := range names {
			Expect(s.VCD.Hang(name)).To(Succeed())
		}
		Eventually(s.AllMachines).Should(HaveEach(shoot.InPhase(v1alpha1.MachineUnknown)))

		s.EditClass("small", oneQuickReset)
		for _, name := range names {
			awaitEvent(name, "RepairFrozen", "3 of 3 Nodes are down")
		}
		Expect(s.VCD.VMs()).To(HaveEach(HaveField("Boots", 1)))
		s.Run("label", "machines", "--all", "force-deletion=True")
	})

	It("resets nothing while the shoot's API server is down", func() {
		name := runningPool(1, nil)[0]
		Expect(s.VCD.Hang(name)).To(Succeed())
		awaitPhase(name, v1alpha1.MachineUnknown)
		s.ShootLink.Cut()
		DeferCleanup(s.ShootLink.Restore)
		awaitEvent("small", "Frozen", "the shoot's API server")

		s.EditClass("small", oneQuickReset)
		awaitEvent(name, "RepairFrozen", "the shoot's API server")
		Expect(s.VM(name).Boots).To(Equal(1))
		Expect(s.ShootLink.Restore()).To(Succeed())
		awaitEvent(name, "Repaired")
	})

	It("resets no more VMs at once than it may", func() {
		s.UseFlags("--repair-max-concurrent-resets=1")
		names := runningPool(2, oneQuickReset)
		Expect(s.VCD.AddFault(vcdsim.Fault{Path: "action/reset", Effect: vcdsim.HoldTask})).To(Succeed())
		Expect(s.VCD.Hang(names[0])).To(Succeed())
		awaitEvent(names[0], "RepairReset")

		Expect(s.VCD.Hang(names[1])).To(Succeed())
		awaitEvent(names[1], "RepairFrozen", "--repair-max-concurrent-resets")
		s.VCD.ClearFaults()
		awaitEvent(names[1], "Repaired")
	})

	It("leaves alone a preserved Machine, one that is updating, and a Ready Node under pressure", func(ctx context.Context) {
		s.AddClass("small", oneQuickReset)
		for _, name := range []string{"preserved", "updating", "pressed", "witness"} {
			s.AddMachine(name, "small")
		}
		s.AwaitRunning(4)
		nodes := s.Target.CoreV1().Nodes()
		s.Run("annotate", "machine", "preserved", "node.machine.sapcloud.io/preserve=now")
		Eventually(s.Machine("preserved")).Should(HaveField("Status.CurrentStatus.PreserveExpiryTime", Not(BeNil())))
		selected := []byte(`{"metadata": {"labels": {"` + v1alpha1.LabelKeyNodeSelectedForUpdate + `": "true"}}}`)
		Expect(nodes.Patch(ctx, "updating", types.MergePatchType, selected, metav1.PatchOptions{})).Error().NotTo(HaveOccurred())
		Expect(nodes.PatchStatus(ctx, "pressed", []byte(`{"status": {"conditions": [{"type": "KernelDeadlock", "status": "True"}]}}`))).Error().NotTo(HaveOccurred())
		Expect(s.VCD.PowerOff("preserved")).To(Succeed())
		Expect(s.VCD.PowerOff("updating")).To(Succeed())
		awaitPhase("pressed", v1alpha1.MachineUnknown)
		awaitEvent("preserved", "VMPowerChanged")
		awaitEvent("updating", "VMPowerChanged")

		Expect(s.VCD.PowerOff("witness")).To(Succeed())
		awaitEvent("witness", "Repaired")
		for _, name := range []string{"preserved", "updating", "pressed"} {
			Expect(s.VM(name).Boots).To(Equal(1), name)
		}
		s.Run("label", "machines", "--all", "force-deletion=True")
	})

	It("only talks in a dry run, while the inventory tells what happens", func() {
		s.UseFlags("--repair-dry-run")
		names := runningPool(2, nil)

		Expect(s.VCD.PowerOff(names[0])).To(Succeed())
		Expect(s.VCD.Vanish(names[1])).To(Succeed())
		awaitEvent(names[0], "Warning VMPowerChanged", "powered off")
		awaitEvent(names[0], "RepairDryRun", "Would power on")
		awaitEvent(names[1], "Warning VMVanished")
		awaitEvent(names[1], "RepairDryRun", "replaced at once")
		Expect(s.VM(names[0]).Status).To(Equal("POWERED_OFF"))
		Expect(s.MachineNames()).To(Equal(names))
		Expect(metrics()).To(ContainSubstring(`mcm_vcd_inventory_age_seconds{class="small"}`))
		s.Run("label", "machines", "--all", "force-deletion=True")
	})
})

var _ = Describe("An attempt", func() {
	It("is not made again at once after a power-on has failed", func() {
		name := runningPool(1, nil)[0]
		Expect(s.VCD.AddFault(vcdsim.Fault{Path: "action/powerOn", Effect: vcdsim.Refuse, Status: http.StatusBadRequest})).To(Succeed())
		Expect(s.VCD.PowerOff(name)).To(Succeed())
		awaitEvent(name, "RepairFailed")

		// Each edit of the class makes the loop read the VM, and decide again.
		for attempts := 3; attempts < 6; attempts++ {
			before := s.VCD.Stats().Requests
			s.EditClass("small", shoot.Spec{"repair": shoot.Spec{"attempts": attempts}})
			Eventually(s.VCD.Stats).Should(HaveField("Requests", BeNumerically(">", before+2)))
		}
		Expect(s.Machine(name)()).To(HaveField("Annotations", HaveKeyWithValue(api.AnnotationRepairs, ContainSubstring(`"powerOns":1`))))

		s.VCD.ClearFaults()
		s.EditClass("small", shoot.Spec{"repair": shoot.Spec{"resetAfter": "5s"}})
		awaitEvent(name, "Repaired")
	})

	It("is given back when VCD goes down in the middle of it", func() {
		name := runningPool(1, nil)[0]
		Expect(s.VCD.AddFault(vcdsim.Fault{Path: "action/powerOn", Effect: vcdsim.Refuse, Status: http.StatusServiceUnavailable})).To(Succeed())
		Expect(s.VCD.PowerOff(name)).To(Succeed())
		awaitEvent(name, "RepairPowerOn")

		Expect(s.VCD.AddFault(vcdsim.Fault{Effect: vcdsim.Refuse, Status: http.StatusServiceUnavailable})).To(Succeed())
		awaitEvent(name, "RepairFailed")
		Eventually(s.Machine(name)).Should(HaveField("Annotations", HaveKeyWithValue(api.AnnotationRepairs, Not(ContainSubstring("powerOns")))))
		s.Run("label", "machines", "--all", "force-deletion=True")
	})
})

var _ = Describe("A Machine whose VM was taken for gone", func() {
	It("gets its drain back when its Node is Ready", func() {
		name := runningPool(1, nil)[0]
		s.Patch("machine", name, `{"metadata": {"labels": {"force-deletion": "True"}, "annotations": {"`+api.AnnotationRepairs+`": "{\"gone\": true}"}}}`)
		Eventually(s.Machine(name)).Should(And(HaveField("Labels", Not(HaveKey("force-deletion"))), HaveField("Annotations", Not(HaveKey(api.AnnotationRepairs)))))
	})
})
