package nodetemplate_test

import (
	"testing"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/nodetemplate"
)

func TestNodeTemplate(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Node templates")
}

var _ = Describe("Complete", func() {
	It("fills in and names only what is missing, in a copy", func() {
		class := &v1alpha1.MachineClass{NodeTemplate: &v1alpha1.NodeTemplate{
			Capacity: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("2Gi")},
			Region:   "north", InstanceType: "small",
		}}
		template, missing := nodetemplate.Complete(class)
		Expect(missing).To(ConsistOf("nodeTemplate.capacity.gpu", "nodeTemplate.zone"))
		Expect(template).To(And(HaveField("Region", "north"), HaveField("Zone", Not(BeEmpty())), HaveField("Capacity", HaveLen(3))))
		Expect(class.NodeTemplate.Capacity).To(HaveLen(2))
	})
})
