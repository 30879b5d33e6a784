package machines_test

import (
	"context"
	"fmt"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// addCrowd adds Machines that must never get a VM. They are dropped past their
// finalizers when the spec ends, since an orderly deletion takes thousands of writes.
func addCrowd(ctx context.Context, count int, class string) {
	GinkgoHelper()
	machines := s.API().Machines(s.Namespace)
	crowd := metav1.ListOptions{LabelSelector: "name=crowd"}
	DeferCleanup(func(ctx context.Context) {
		s.Controller.Stop()
		list, err := machines.List(ctx, crowd)
		Expect(err).NotTo(HaveOccurred())
		for _, machine := range list.Items {
			Expect(machines.Patch(ctx, machine.Name, types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})).Error().NotTo(HaveOccurred())
		}
		Expect(machines.DeleteCollection(ctx, metav1.DeleteOptions{}, crowd)).To(Succeed())
		s.RestartController()
	})

	for i := range count {
		Expect(machines.Create(ctx, &v1alpha1.Machine{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("crowd-%03d-a", i), Labels: map[string]string{"name": "crowd"}},
			Spec:       v1alpha1.MachineSpec{Class: v1alpha1.ClassSpec{Kind: "MachineClass", Name: class}},
		}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	}
}

// countPlaced counts the Machines whose create has got as far as asking for a clone.
func countPlaced() (count int) {
	for _, machine := range s.AllMachines() {
		if metav1.HasAnnotation(machine.ObjectMeta, api.AnnotationPlacement) {
			count++
		}
	}
	return count
}

var _ = Describe("A VCD that cannot keep up", func() {
	It("holds 200 creates, and another Machine's health is still followed", func(ctx context.Context) {
		s.AddClass("small", shoot.Spec{"repair": false})
		s.AddMachine("bystander", "small")
		s.AwaitRunning(1)
		s.BeginMachine("ahead", "small")

		addCrowd(ctx, 200, "small")
		// Listing them ten times a second would starve the controller on a small machine.
		Eventually(countPlaced).WithPolling(time.Second).Should(Equal(2 + 200))

		Expect(s.VCD.PowerOff("bystander")).To(Succeed())
		Eventually(s.Machine("bystander")).Should(shoot.InPhase(v1alpha1.MachineUnknown))
		Expect(s.VCD.PowerOn("bystander")).To(Succeed())
		Eventually(s.Machine("bystander")).Should(shoot.InPhase(v1alpha1.MachineRunning))
		Expect(s.VMNames()).To(ConsistOf("bystander", "ahead"))
	})

	It("makes Machines that could not join in time give way to new ones, and wastes no clone", func() {
		clones := s.CountClones()
		s.AddClass("small", nil)
		s.BeginMachine("ahead", "small")

		s.AddPool("pool", "small", 2, func(pool *v1alpha1.MachineDeployment) {
			pool.Spec.Template.Spec.MachineConfiguration = &v1alpha1.MachineConfiguration{MachineCreationTimeout: &metav1.Duration{Duration: 5 * time.Second}}
		})
		var late []v1alpha1.Machine
		Eventually(s.AllMachines).Should(ContainElement(HaveField("Name", HavePrefix("pool-")), &late))
		Eventually(s.Events(late[0].Name)).Should(ContainElement(shoot.Containing("Warning CreateFailed", "gives way to a new one")))
		Eventually(s.AllMachines).Should(ContainElement(And(
			HaveField("Name", HavePrefix("pool-")), HaveField("CreationTimestamp.Time", BeTemporally(">", late[0].CreationTimestamp.Add(time.Second))),
		)))

		By("giving the next ones time enough for a busy test machine")
		s.Patch("machinedeployment", "pool", `{"spec": {"template": {"spec": {"creationTimeout": "20m"}}}}`)
		Eventually(s.OnlyMachineSet).Should(HaveField("Spec.Template.Spec.MachineCreationTimeout.Duration", 20*time.Minute))
		s.Run("delete", "machines", "--selector=name=pool", "--wait=false")
		s.VCD.ClearFaults()
		s.AwaitRunning(3)
		Expect(clones()).To(Equal(3))
	})
})
