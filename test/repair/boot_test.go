package repair_test

import (
	"context"

	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

var _ = Describe("A guest that does not join", func() {
	It("has its reports told, and fails its Machine only where the class opts in", func() {
		s.AddClass("small", nil)
		s.BeginMachine("stuck", "small")
		Expect(s.VCD.Break("stuck")).To(Succeed())
		s.VCD.ClearFaults()
		awaitEvent("stuck", "Normal Booting", "powered on; VMware Tools is not running")

		Expect(s.VCD.SetGuestInfo("stuck", "postcustomization.kubeadm.join.status", "in_progress")).To(Succeed())
		awaitEvent("stuck", "Normal Booting", "kubeadm.join: in_progress")

		Expect(s.Target.CoreV1().Nodes().Create(context.Background(), &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "stuck"},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Message: "no CNI"}}},
		}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
		awaitEvent("stuck", "Normal Booting", `its Node has registered, but is not Ready: "no CNI"`)

		Expect(s.VCD.SetGuestInfo("stuck", "post_customization_script_execution_failure_reason", "no route\nto host")).To(Succeed())
		Expect(s.VCD.SetGuestInfo("stuck", "post_customization_script_execution_status", "7")).To(Succeed())
		awaitEvent("stuck", "Warning BootFailed", "exit status 7: no route to host")
		Expect(s.Machine("stuck")()).To(shoot.InPhase(v1alpha1.MachinePending))

		s.EditClass("small", shoot.Spec{"repair": shoot.Spec{"failOnBootError": true}})
		Eventually(s.Machine("stuck")).Should(And(shoot.InPhase(v1alpha1.MachineFailed), shoot.Saying("no route to host")))
	})

	It("fails only one Machine of a pool before a back-off", func() {
		s.AddClass("small", shoot.Spec{"vAppName": nil, "repair": shoot.Spec{"failOnBootError": true}})
		s.HoldClones()
		s.AddPool("pool", "small", 2)
		Eventually(s.VMNames).Should(HaveLen(2))
		names := s.VMNames()
		for _, name := range names {
			Expect(s.VCD.Break(name)).To(Succeed())
		}
		s.VCD.ClearFaults()
		Eventually(s.AllMachines).Should(HaveEach(shoot.InPhase(v1alpha1.MachinePending)))

		// If the first one's replacement joined, that would rightly end the back-off.
		s.HoldClones()
		defer s.VCD.ClearFaults()
		for _, name := range names {
			Expect(s.VCD.SetGuestInfo(name, "post_customization_script_execution_status", "1")).To(Succeed())
			awaitEvent(name, "BootFailed")
			Eventually(s.MachineNames).ShouldNot(ContainElement(names[0]))
		}
		// A further report shows that the reconcile which could have failed it is over.
		Expect(s.VCD.SetGuestInfo(names[1], "post_customization_script_execution_status", "2")).To(Succeed())
		awaitEvent(names[1], "BootFailed", "exit status 2")
		Expect(s.Machine(names[1])()).To(shoot.InPhase(v1alpha1.MachinePending))
	})
})

var _ = Describe("A lease that the org caps", func() {
	It("shows the time that is left, and is renewed", func() {
		s.VCD.SetMaxLease(time.Minute)
		DeferCleanup(s.VCD.SetMaxLease, time.Duration(0))
		runningPool(1, nil)
		Eventually(metrics).Should(MatchRegexp(`mcm_vcd_lease_remaining_seconds\{class="small"\} \d\d?\.`))
		awaitEvent("small", "LeaseCapped", "1m0s")

		renewals := func() int { return s.VCD.Stats().ByRoute["PUT /api/vApp/vapp-{id}/leaseSettingsSection/"] }
		Eventually(renewals).Should(BeNumerically(">", renewals()))
		Expect(s.VCD.VMs()).To(HaveExactElements(HaveField("Boots", 1)))
	})
})
