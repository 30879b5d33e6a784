package safety_test

import (
	"bytes"
	"context"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// addNeighbour makes another shoot from copies of our Secret and class, with a
// controller of its own and one Machine, which is deleted when the spec ends.
func addNeighbour(ctx context.Context, className, machineName string) {
	GinkgoHelper()
	namespace, err := s.Control.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "shoot--neighbour--"}}, metav1.CreateOptions{})
	Expect(err).NotTo(HaveOccurred())
	there := namespace.Name

	secret, err := s.Control.CoreV1().Secrets(s.Namespace).Get(ctx, shoot.SecretName, metav1.GetOptions{})
	Expect(err).NotTo(HaveOccurred())
	secret.ObjectMeta = metav1.ObjectMeta{Name: secret.Name}
	Expect(s.Control.CoreV1().Secrets(there).Create(ctx, secret, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())

	class, err := s.Class(className)()
	Expect(err).NotTo(HaveOccurred())
	class.ObjectMeta, class.SecretRef.Namespace = metav1.ObjectMeta{Name: className}, there
	class.ProviderSpec.Raw = bytes.Replace(class.ProviderSpec.Raw, []byte(`"vAppName":"dev"`), []byte(`"vAppName":"next-door"`), 1)
	Expect(s.API().MachineClasses(there).Create(ctx, class, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())

	Expect(s.API().Machines(there).Create(ctx, &v1alpha1.Machine{
		ObjectMeta: metav1.ObjectMeta{Name: machineName},
		Spec:       v1alpha1.MachineSpec{Class: v1alpha1.ClassSpec{Kind: "MachineClass", Name: className}},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())

	controller, err := s.RunController(there, "--namespace="+there, "--control-kubeconfig="+s.Path(sandbox.ControlKubeconfig), "--target-kubeconfig=none")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(controller.Kill)
	DeferCleanup(func() {
		s.Run("delete", "machine", machineName, "--namespace", there, "--timeout=2m")
		s.Run("delete", "machineclass", className, "--namespace", there, "--timeout=2m")
	})
	Eventually(s.VCD.VMs).Should(ContainElement(And(HaveField("Name", machineName), HaveField("Status", "POWERED_ON"))))
}

func addCopy(original, name, vApp string) {
	GinkgoHelper()
	vm, err := s.VCD.CopyVM(original, name, vApp)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(s.VCD.Vanish, vm.ID)
}

var _ = Describe("The orphan sweep", func() {
	DescribeTable("deletes the VM of a lost Machine once its Node is not Ready, and no VM of anybody else",
		func(ctx context.Context, layout shoot.Spec) {
			s.AddClass("small", layout)
			s.AddMachine("kept-machine", "small")
			s.AddMachine("lost-machine", "small")
			s.AwaitRunning(2)
			kept, lost := s.VM("kept-machine"), s.VM("lost-machine")

			addNeighbour(ctx, "small", "neighbour")
			s.AddStranger(vcdsim.VM{Name: "hand-made", VApp: kept.VApp})
			addCopy(kept.ID, "copy-beside", kept.VApp)
			addCopy(lost.ID, lost.Name, "backups")

			s.Controller.Stop()
			s.Lose("machine/lost-machine")
			log := s.LogFromNow("controller")
			s.UseFlags(shoot.SweepOften, shoot.NoVMIsYoung)
			Eventually(log).Should(ContainSubstring(`VM "lost-machine" is not deleted as an orphan, since its Node is Ready`))

			Expect(s.VCD.Hang(lost.ID)).To(Succeed())
			Eventually(log).Should(MatchRegexp(`(?s)terminated VM: lost-machine, \S+%s.*SafetyOrphanVMs: End`, lost.ID))
			Eventually(s.Events("small")).Should(ContainElement(shoot.Containing("Normal OrphanDeleted", lost.Name)))
			Expect(s.VMNames()).To(ConsistOf("kept-machine", "neighbour", "hand-made", "copy-beside", "lost-machine"))
			Expect(s.VM("lost-machine").VApp).To(Equal("backups"))
			Expect(s.VAppNames()).NotTo(ContainElement(HavePrefix("lost-machine")))
			// A VM that was listed by mistake, and then spared, would show here.
			Expect(log()).NotTo(ContainSubstring("not marked as this cluster's"))

			// That is the cloud controller's job, which the sandbox lacks.
			Expect(s.Target.CoreV1().Nodes().Delete(ctx, lost.Name, metav1.DeleteOptions{})).To(Succeed())
		},
		shoot.Layouts,
	)

	It("spares an orphan for the creation timeout, and all of them if there are too many", func() {
		s.AddClass("small", nil)
		s.AddMachine("worker", "small")
		s.AwaitRunning(1)

		s.Controller.Stop()
		young, old := s.AddOrphanMadeAt("worker", time.Now()), s.AddOrphan("worker")
		log := s.LogFromNow("controller")
		s.UseFlags("--max-orphan-deletions=1")
		Eventually(s.Events("small")).Should(ContainElement(shoot.Containing("Warning TooManyOrphans", "2 VMs", "--max-orphan-deletions")))
		Eventually(log).Should(ContainSubstring("SafetyOrphanVMs: End"))
		Expect(s.VMNames()).To(ConsistOf("worker", young, old))

		s.RestartController("--max-orphan-deletions=2")
		Eventually(s.Events("small")).Should(ContainElement(shoot.Containing("Warning OrphanFound", old)))
		Eventually(log).Should(ContainSubstring("%q is not deleted as an orphan, since it is not older than the creation timeout", young))
		Expect(s.VMNames()).To(ConsistOf("worker", young, old))

		s.RestartController("--max-orphan-deletions=2", shoot.SweepOften, shoot.NoVMIsYoung)
		Eventually(s.VMNames).Should(ConsistOf("worker"))
	})
})
