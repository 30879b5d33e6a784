package safety_test

import (
	"context"
	"syscall"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

// expireLease spares a spec the 15 s for which a dead leader's Lease holds.
func expireLease() {
	GinkgoHelper()
	s.Patch("lease", "machine-controller", `{"spec": {"leaseDurationSeconds": 1}}`)
}

var _ = Describe("Another controller", func() {
	It("takes over from a leader that is killed in mid-create, and finishes the same VM", func() {
		standby, err := s.RunController("standby")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() {
			standby.Kill()
			expireLease()
			s.RestartController()
		})
		Eventually(s.Get(standby.URL() + "/readyz")).Should(HavePrefix("200 standing by"))
		clones := s.CountClones()
		s.AddClass("small", nil)
		s.BeginMachine("handed-over", "small")

		Expect(s.Controller.Signal(syscall.SIGKILL)).To(Succeed())
		s.Controller.Stop()
		expireLease()
		Eventually(standby.Log).Should(ContainSubstring(`Creating a VM for machine "handed-over"`))

		s.VCD.ClearFaults()
		s.AwaitRunning(1)
		Expect(clones()).To(Equal(1))
	})

	It("keeps the VMs after a control-plane migration, which drops each Machine's status and UID", func(ctx context.Context) {
		clones := s.CountClones()
		s.AddClass("small", nil)
		s.AddMachine("running", "small")
		s.AddMachine("stopped", "small")
		s.AwaitRunning(2)
		s.BeginMachine("half-made", "small")
		running := s.VM("running")

		s.Controller.Stop()
		saved := s.AllMachines()
		s.Lose("machine/running", "machine/stopped", "machine/half-made", "machineclass/small")
		s.VCD.ClearFaults()
		Expect(s.VCD.PowerOff("stopped")).To(Succeed())

		s.AddClass("small", nil)
		for _, machine := range saved {
			shoot.WithTimeToJoin(&machine)
			Expect(s.API().Machines(s.Namespace).Create(ctx, &v1alpha1.Machine{
				ObjectMeta: metav1.ObjectMeta{Name: machine.Name, Labels: machine.Labels, Annotations: machine.Annotations},
				Spec:       machine.Spec,
			}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
		}
		s.UseFlags(shoot.SweepOften, shoot.NoVMIsYoung)

		s.AwaitSweep("running")
		s.AwaitRunning(3)
		Expect(s.VM("running")).To(Equal(running))
		Expect(clones()).To(Equal(3))
	})
})
