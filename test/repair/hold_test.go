package repair_test

import (
	"context"
	"net/http"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = Describe("The replacement of an unhealthy Machine", func() {
	It("is held across a restart by a repair to come, by either annotation and by a pause", Label("fast"), func(ctx context.Context) {
		s.AddClass("small", nil)
		s.AddClass("paused", nil)
		s.AddClass("bare", noRepair)
		// The Machine "witness" fails as the others would, were they not held.
		classes := map[string]string{"hanging": "small", "exempt": "small", "forked": "small", "resting": "paused", "witness": "bare"}
		for name, class := range classes {
			s.AddMachine(name, class)
		}
		s.AwaitRunning(len(classes))

		s.Run("annotate", "machine", "exempt", api.AnnotationRepair+"=false")
		patch := []byte(`{"metadata": {"annotations": {"worker.fptcloud.com/node-auto-repair": "false"}}}`)
		Expect(s.Target.CoreV1().Nodes().Patch(ctx, "forked", types.MergePatchType, patch, metav1.PatchOptions{})).Error().NotTo(HaveOccurred())
		s.Run("annotate", "machineclass", "paused", api.AnnotationPausedUntil+"="+time.Now().Add(time.Hour).Format(time.RFC3339))
		awaitEvent("paused", "Paused")
		for _, name := range []string{"exempt", "forked", "resting", "witness"} {
			Expect(s.VCD.PowerOff(name)).To(Succeed())
		}
		Expect(s.VCD.Hang("hanging")).To(Succeed())
		Eventually(s.AllMachines).Should(HaveEach(shoot.InPhase(v1alpha1.MachineUnknown)))

		s.UseFlags(shoot.FailAtOnce)
		awaitPhase("witness", v1alpha1.MachineFailed)
		for name, why := range map[string]string{"hanging": "being repaired", "exempt": "annotation", "forked": "annotation", "resting": "paused until"} {
			awaitEvent(name, "ReplacementHeld", why)
			Expect(s.Machine(name)()).To(shoot.InPhase(v1alpha1.MachineUnknown))
			Expect(s.VM(name).Boots).To(Equal(1))
		}

		By("letting the pause expire")
		s.Run("annotate", "--overwrite", "machineclass", "paused", api.AnnotationPausedUntil+"="+time.Now().Add(2*time.Second).Format(time.RFC3339))
		awaitEvent("resting", "Repaired")
		s.Run("label", "machines", "--all", "force-deletion=True")
	})

	It("is held while the Secret does not say where VCD is", func() {
		s.UseFlags(shoot.FailAtOnce)
		name := runningPool(1, noRepair)[0]
		s.SetSecret("url", "")
		awaitEvent("small", "ClassInvalid")

		Expect(s.VCD.PowerOff(name)).To(Succeed())
		awaitEvent(name, "ReplacementHeld", "secret.url", "no new VM could be made")
		Expect(s.Machine(name)()).To(shoot.InPhase(v1alpha1.MachineUnknown))

		s.ApplySecret()
		awaitReplacementOf(name)
	})

	It("is held while the class names a template that VCD lacks", func() {
		s.UseFlags(shoot.FailAtOnce)
		name := runningPool(1, noRepair)[0]
		s.EditClass("small", shoot.Spec{"vAppTemplateName": "withdrawn"})
		awaitEvent("small", "ClassInvalid")

		Expect(s.VCD.PowerOff(name)).To(Succeed())
		awaitEvent(name, "ReplacementHeld", "withdrawn", "no new VM could be made")
		Expect(s.Machine(name)()).To(shoot.InPhase(v1alpha1.MachineUnknown))

		s.EditClass("small", shoot.Spec{"vAppTemplateName": vcdsim.Template})
		awaitReplacementOf(name)
	})

	It("is held while VCD is down, which uses up no attempt", func() {
		s.UseFlags(shoot.FailAtOnce)
		name := runningPool(1, oneQuickReset)[0]
		Expect(s.VCD.AddFault(vcdsim.Fault{Effect: vcdsim.Refuse, Status: http.StatusServiceUnavailable})).To(Succeed())
		awaitEvent("small", "Frozen", "VCD cannot be reached")

		Expect(s.VCD.PowerOff(name)).To(Succeed())
		awaitEvent(name, "ReplacementHeld", "no new VM could be made")
		awaitEvent(name, "RepairFrozen")
		Expect(s.Machine(name)()).To(And(shoot.InPhase(v1alpha1.MachineUnknown), Not(HaveField("Annotations", HaveKey(api.AnnotationRepairs)))))

		s.EditClass("small", shoot.Spec{"repair": shoot.Spec{"resetAfter": "3m"}})
		s.VCD.ClearFaults()
		awaitEvent(name, "RepairPowerOn", "attempt 1 of 1")
		s.AwaitRunning(1, HaveField("Name", name))
	})
})

var _ = Describe("The hold for a repair", func() {
	It("runs out while resets are frozen, so that MCM goes on", func() {
		names := runningPool(3, nil)
		for _, name := range names {
			Expect(s.VCD.Hang(name)).To(Succeed())
		}
		Eventually(s.AllMachines).Should(HaveEach(shoot.InPhase(v1alpha1.MachineUnknown)))
		s.Run("label", "machines", "--all", "force-deletion=True")
		s.UseFlags(shoot.FailAtOnce)
		awaitEvent(names[0], "ReplacementHeld", "being repaired")

		s.HoldDeletes()
		s.EditClass("small", oneQuickReset)
		Eventually(s.AllMachines).Should(ContainElement(shoot.InPhase(v1alpha1.MachineTerminating)))
	})
})
