package repair_test

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// awaitWait expects a wait in an Event, in the metric and in the annotation, which it returns.
func awaitWait(name string, reason waiting.Reason, parts ...string) *waiting.Wait {
	GinkgoHelper()
	wait := s.AwaitWait(name, reason, parts...)
	awaitEvent(name, "Warning Waiting", parts[0])
	Expect(metrics()).To(ContainSubstring(fmt.Sprintf(`mcm_vcd_waiting_machines{class="small",reason=%q} 1`, reason)))
	return wait
}

var _ = Describe("A Machine says what it waits for", func() {
	BeforeEach(func() {
		s.UseFlags("--report-waits-after=1s", "--machine-creation-timeout=20m", "--machine-drain-timeout=2h")
	})

	It("when that is a PodDisruptionBudget", func(ctx context.Context) {
		name := runningPool(1, nil)[0]
		DeferCleanup(s.Target.CoreV1().Pods(metav1.NamespaceDefault).DeleteCollection, *metav1.NewDeleteOptions(0), metav1.ListOptions{})
		s.AddPod(ctx, "only", name)
		s.KeepOnePod(ctx)
		s.Scale("pool", 0)

		wait := awaitWait(name, waiting.Budget, "PodDisruptionBudget default/keep-one keeps pod default/only")
		Expect(wait.Deadline.Sub(wait.Since)).To(Equal(2 * time.Hour))

		s.Run("label", "machine", name, "force-deletion=True")
		Eventually(s.AllMachines).Should(BeEmpty())
		Eventually(metrics).ShouldNot(ContainSubstring("mcm_vcd_waiting_machines"))
	})

	It("when that is VMware Tools", func() {
		s.AddClass("small", nil)
		s.BeginMachine("stuck", "small")
		Expect(s.VCD.Break("stuck")).To(Succeed())
		s.VCD.ClearFaults()

		wait := awaitWait("stuck", waiting.VMwareTools, "open-vm-tools", "The VM is powered on")
		Expect(s.Machine("stuck")()).To(HaveField("CreationTimestamp.Time", BeTemporally("==", wait.Deadline.Add(-20*time.Minute))))
	})

	It("when that is a guest that runs but does not join", func() {
		s.SetSecret("userData", "#!/bin/sh\njoin 'nobody.0123456789abcdef'")
		s.AddClass("small", nil)
		s.AddMachine("tardy", "small")
		awaitWait("tardy", waiting.Join, "bootstrap token in the user data", "VMware Tools is running")
	})

	It("when that is VCD, and no longer once it runs", func() {
		s.AddClass("small", nil)
		Expect(s.VCD.AddFault(vcdsim.Fault{Effect: vcdsim.Refuse, Status: http.StatusServiceUnavailable})).To(Succeed())
		s.AddMachine("early", "small")
		awaitWait("early", waiting.VCD, "cannot be reached")

		s.VCD.ClearFaults()
		s.AwaitRunning(1, Not(HaveField("Annotations", HaveKey(api.AnnotationWaiting))))
	})

	It("when that is the shoot's API server", func() {
		runningPool(1, nil)
		s.ShootLink.Cut()
		DeferCleanup(s.ShootLink.Restore)
		s.AddMachine("early", "small")
		awaitWait("early", waiting.Shoot, "the shoot's API server")

		Expect(s.ShootLink.Restore()).To(Succeed())
		s.AwaitRunning(2, Not(HaveField("Annotations", HaveKey(api.AnnotationWaiting))))
	})

	It("when that is its turn to be replaced", func() {
		names := runningPool(2, noRepair)
		s.Run("patch", "machine", names[0], "--type=json", "-p", `[{"op": "add", "path": "/metadata/finalizers/-", "value": "example.com/slow"}]`)
		s.Run("delete", "machine", names[0], "--wait=false")
		s.UseFlags(shoot.FailAtOnce)
		Expect(s.VCD.Hang(names[1])).To(Succeed())
		awaitWait(names[1], waiting.Replacement, "its turn", "Machine "+names[0])

		Eventually(s.Machine(names[0])).Should(HaveField("Finalizers", ConsistOf("example.com/slow")))
		s.Patch("machine", names[0], `{"metadata": {"finalizers": null}}`)
	})

	It("when that is quota, and keeps no dead node from being replaced meanwhile", func() {
		dead := runningPool(1, noRepair)[0]
		s.VCD.SetQuota(vcdsim.Quota{VMs: len(s.VCD.VMs())})
		DeferCleanup(s.VCD.SetQuota, vcdsim.Quota{})
		s.Scale("pool", 2)
		Eventually(s.AllMachines).Should(ContainElement(shoot.InPhase(v1alpha1.MachineCrashLoopBackOff)))
		for _, name := range s.MachineNames() {
			if name != dead {
				awaitWait(name, waiting.Capacity, "room in VCD", "quota")
			}
		}

		s.UseFlags(shoot.FailAtOnce)
		Expect(s.VCD.Hang(dead)).To(Succeed())
		Eventually(s.MachineNames).ShouldNot(ContainElement(dead))
		Eventually(s.AllMachines).Should(ContainElement(shoot.InPhase(v1alpha1.MachineRunning)))
	})
})
