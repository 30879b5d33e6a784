package machines_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// forkVM describes a VM as the fork makes them: unmarked, in a vApp of its name.
func forkVM(name string) vcdsim.VM {
	return vcdsim.VM{Name: name, VApp: name, Status: "POWERED_ON", Created: time.Now().Add(-time.Hour)}
}

func forkID(urn string) string { return "fptcloud://" + urn[strings.LastIndex(urn, ":")+1:] }

// joinAs gives a Machine a provider ID and a Ready Node, as if the fork had made it.
func joinAs(ctx context.Context, name, providerID string) {
	GinkgoHelper()
	s.Patch("machine", name, fmt.Sprintf(`{"metadata": {"labels": {"node": %q}}, "spec": {"providerID": %q}}`, name, providerID))
	Expect(s.Target.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.NodeSpec{ProviderID: providerID},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
}

var _ = Describe("Machines of another provider ID scheme", func() {
	It("are never swept, and can be repaired and rolled, if the ID holds the UUID of their VM or vApp", func(ctx context.Context) {
		s.Controller.Stop()
		s.AddClass("forked", nil, func(class *v1alpha1.MachineClass) { class.Provider = "FptCloud" })
		s.AddPool("pool", "forked", 2)
		Eventually(s.MachineNames).Should(HaveLen(2))
		names := s.MachineNames()
		for _, name := range names {
			Expect(s.VCD.AddVM(forkVM(name))).Error().NotTo(HaveOccurred())
		}
		var vApp vcdsim.VApp
		Expect(s.VCD.VApps()).To(ContainElement(HaveField("Name", names[1]), &vApp))
		joinAs(ctx, names[0], forkID(s.VM(names[0]).ID))
		joinAs(ctx, names[1], forkID(vApp.ID))
		stray := s.AddStranger(forkVM("without-machine"))

		s.UseFlags(shoot.SweepOften)
		s.AddMachine("native", "forked")
		Eventually(s.AllMachines).Should(HaveEach(shoot.InPhase(v1alpha1.MachineRunning)))
		s.RestartController(shoot.SweepOften, shoot.NoVMIsYoung)
		s.AwaitSweep("native")
		s.RestartController(shoot.SweepOften)
		Expect(s.VMNames()).To(ConsistOf(names[0], names[1], stray.Name, "native"))

		Expect(s.VCD.PowerOff(names[1])).To(Succeed())
		Expect(s.Target.CoreV1().Nodes().PatchStatus(ctx, names[1], []byte(`{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`))).Error().NotTo(HaveOccurred())
		Eventually(func() vcdsim.VM { return s.VM(names[1]) }).Should(HaveField("Status", "POWERED_ON"))
		Expect(s.Target.CoreV1().Nodes().PatchStatus(ctx, names[1], []byte(`{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`))).Error().NotTo(HaveOccurred())

		s.AddClass("next", nil)
		s.Roll("pool", "next")
		Eventually(s.MachineNames).ShouldNot(ContainElement(BeElementOf(names)))
		Expect(s.VMNames()).NotTo(ContainElement(BeElementOf(names)))
		Expect(s.VAppNames()).NotTo(ContainElement(BeElementOf(names)))
		Eventually(s.AllMachines).Should(And(HaveLen(3), HaveEach(shoot.InPhase(v1alpha1.MachineRunning))))
	})

	It("otherwise say so, and keep their finalizer until an operator vouches for them", func() {
		database := s.AddStranger(forkVM("database"))
		ids := map[string]string{"elsewhere": "aws:///eu-west-1/i-0123456789abcdef0", "mistaken": forkID(database.ID)}
		s.AddClass("small", nil)
		for name, id := range ids {
			s.AddMachine(name, "small", func(machine *v1alpha1.Machine) { machine.Spec.ProviderID = id })
		}

		for name, id := range ids {
			explaining := shoot.Saying(id, "is not this provider's", api.AnnotationVMGone)
			Eventually(s.Machine(name)).Should(And(shoot.InPhase(v1alpha1.MachineCrashLoopBackOff), explaining))
			s.DeleteMachine(name)
			Eventually(s.Machine(name)).Should(And(shoot.InPhase(v1alpha1.MachineTerminating), explaining))

			s.Run("annotate", "machine", name, api.AnnotationVMGone+"=true")
			Eventually(s.MachineNames).ShouldNot(ContainElement(name))
			Eventually(s.Events(name)).Should(ContainElement(HavePrefix("Warning VMNotChecked")))
		}
		Expect(s.VCD.VMs()).To(ConsistOf(database))
	})
})
