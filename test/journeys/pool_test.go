package journeys_test

import (
	"context"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("A worker pool", func() {
	DescribeTable("scales up, rolls to a new class, is drained and scales to zero",
		func(ctx context.Context, layout shoot.Spec) {
			before := s.VCD.Stats()
			s.ApplySamples("machine-class.yaml")
			s.EditClass(shoot.ClassName, layout)
			s.ApplySamples("machine-deployment.yaml")
			first := s.AwaitRunning(3)
			Expect(s.VCD.VMs()).To(HaveEach(And(HaveField("Template", vcdsim.Template), HaveField("CPUs", 4))))
			Expect(s.VCD.VApps()).To(HaveLen(1 + 2*len(layout)))

			pods := s.Target.CoreV1().Pods(metav1.NamespaceDefault)
			Expect(pods.Create(ctx, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: "app"},
				Spec:       corev1.PodSpec{NodeName: first[0].Name, Containers: []corev1.Container{{Name: "app", Image: "app"}}},
			}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())

			s.AddClass("next", layout)
			s.EditClass("next", shoot.Spec{"vAppTemplateName": vcdsim.NextTemplate, "vCPU": 8, "ipMode": "DHCP"})
			s.Roll(shoot.PoolName, "next")
			s.AwaitRunning(3, HaveField("Spec.Class.Name", "next"))
			Expect(s.VCD.VMs()).To(HaveEach(And(HaveField("Template", vcdsim.NextTemplate), HaveField("CPUs", 8))))
			// Only a running guest finishes a pod, so this one went before its VM did.
			Expect(pods.List(ctx, metav1.ListOptions{})).To(HaveField("Items", BeEmpty()))

			s.Scale(shoot.PoolName, 0)
			s.AwaitRunning(0)
			Expect(s.VCD.VApps()).To(HaveLen(1 - len(layout)))
			Expect(s.VCD.Stats().Clones - before.Clones).To(Equal(6))
			Expect(s.Controller.Log()).NotTo(ContainSubstring("forbidden: User"), "Gardener's roles must be enough")
		},
		shoot.Layouts,
	)

	It("can be tried with a single Machine", func() {
		s.ApplySamples("machine-class.yaml", "machine.yaml")
		s.AwaitRunning(1)
	})

	DescribeTable("lives and ends with a class whose nodeTemplate is",
		func(template *v1alpha1.NodeTemplate) {
			restarts := s.Controller.Restarts()
			s.AddClass("bare", nil, func(class *v1alpha1.MachineClass) { class.NodeTemplate = template })
			s.AddPool("pool", "bare", 1)
			s.AwaitRunning(1)
			s.Scale("pool", 0)
			s.AwaitRunning(0)

			Expect(s.Controller.Restarts()).To(Equal(restarts))
			Eventually(s.Events("bare")).Should(ContainElement(shoot.Containing("Warning ClassWarning", "nodeTemplate.capacity.gpu")))
			Expect(s.Run("get", "machineclass", "bare", "-o", "yaml")).NotTo(ContainSubstring("unknown"))
		},
		Entry("missing", nil),
		Entry("incomplete", &v1alpha1.NodeTemplate{Capacity: corev1.ResourceList{}, InstanceType: "small"}),
	)
})
