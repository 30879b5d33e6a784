package machines_test

import (
	"context"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = Describe("Finalizers", func() {
	const (
		onMachineAndClass = "machine.sapcloud.io/machine-controller-manager"
		onSecret          = "machine.sapcloud.io/machine-controller"
	)
	heldByUs := HaveField("Finalizers", ContainElement(api.FinalizerCleanup))
	awaitClassGone := func(name string) {
		GinkgoHelper()
		Eventually(func() error { _, err := s.Class(name)(); return err }).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	}

	It("keep a Machine, its class and its Secret, all deleted at once, until VCD is clean", func() {
		objects := []string{"secret/" + shoot.SecretName, "machineclass/small", "machine/worker"}
		finalizers := func() string {
			return s.Run(append([]string{"get", "--ignore-not-found", "--output=jsonpath={range .items[*]}{.kind} {.metadata.finalizers}{'\\n'}{end}"}, objects...)...)
		}
		allHeld := And(
			MatchRegexp(`Secret .*"%s"`, onSecret),
			MatchRegexp(`MachineClass .*"%s"`, onMachineAndClass),
			MatchRegexp(`MachineClass .*"%s"`, api.FinalizerCleanup),
			MatchRegexp(`Machine .*"%s"`, onMachineAndClass),
		)
		s.AddClass("small", nil)
		s.AddMachine("worker", "small")
		s.AwaitRunning(1)
		Eventually(finalizers).Should(allHeld)

		s.HoldDeletes()
		s.Run(append([]string{"delete", "--wait=false"}, objects...)...)
		Eventually(s.Machine("worker")).Should(And(shoot.InPhase(v1alpha1.MachineTerminating), shoot.Saying("Initiate VM deletion")))
		Expect(finalizers()).To(allHeld)

		s.VCD.ClearFaults()
		Eventually(finalizers).Should(BeEmpty())
		Expect(s.VMNames()).To(BeEmpty())
		Expect(s.VAppNames()).NotTo(ContainElement("dev"))
	})

	It("keep a class without a shared vApp while the VM of a lost Machine is left", func(ctx context.Context) {
		s.AddClass("small", shoot.Spec{"vAppName": nil})
		s.AddMachine("worker", "small")
		s.AwaitRunning(1)
		Eventually(s.Class("small")).Should(heldByUs)

		s.Controller.Stop()
		s.Lose("machine/worker")
		s.RestartController()
		s.Run("delete", "machineclass", "small", "--wait=false")
		Eventually(s.Events("small")).Should(ContainElement(shoot.Containing("Warning VAppNotRemoved", `still holds VM "worker"`)))
		Expect(s.Class("small")()).To(heldByUs)

		Expect(s.VCD.PowerOff("worker")).To(Succeed())
		s.UseFlags(shoot.SweepOften, shoot.NoVMIsYoung)
		awaitClassGone("small")
		Expect(s.VMNames()).To(BeEmpty())

		// That is the cloud controller's job, which the sandbox lacks.
		Expect(s.Target.CoreV1().Nodes().Delete(ctx, "worker", metav1.DeleteOptions{})).To(Succeed())
	})

	It("pass a shared vApp from class to class, and remove it with the last that names it", func() {
		s.AddClass("first", nil)
		s.AddMachine("worker", "first")
		s.AwaitRunning(1)
		s.DeleteMachine("worker")
		s.AwaitRunning(0)
		Eventually(s.Class("first")).Should(HaveField("Finalizers", ConsistOf(api.FinalizerCleanup)))

		By("overwriting the list, as MCM does from its cache")
		s.Patch("machineclass", "first", `{"metadata": {"finalizers": []}}`)
		Eventually(s.Class("first")).Should(heldByUs)

		s.AddClass("second", nil)
		s.Run("delete", "machineclass", "first", "--wait=false")
		awaitClassGone("first")
		Expect(s.Class("second")()).To(heldByUs)
		Expect(s.VAppNames()).To(ContainElement("dev"))

		s.Run("delete", "machineclass", "second", "--wait=false")
		awaitClassGone("second")
		Expect(s.VAppNames()).NotTo(ContainElement("dev"))
	})
})
