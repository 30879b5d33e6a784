package annotations_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/annotations"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

func TestAnnotations(t *testing.T) { looptest.RunSpecs(t, "Annotations") }

var _ = Describe("The Warner", func() {
	looptest.It("warns once of each misspelt annotation, on the Machine", func(w *looptest.World) {
		w.Start(func() {
			warner := annotations.Warner{Store: w.Store}
			looptest.Watch(w.Informers.Machines, warner.MachineChanged)
			looptest.Watch(w.Informers.Nodes, warner.NodeChanged)
		})
		machine := looptest.NewMachine("a", "pool")
		machine.Annotations = map[string]string{api.Prefix + "repiar": "false", "example.com/note": "mine"}
		looptest.Create(w.Machines(), machine)
		w.Join("a")
		looptest.Edit(w.Nodes(), "a", func(node *corev1.Node) { node.Annotations = map[string]string{api.Prefix + "vm-gnoe": "true"} })
		looptest.Edit(w.Nodes(), "a", func(node *corev1.Node) { node.Spec.Unschedulable = true })
		looptest.Create(w.Nodes(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "no-machine", Annotations: machine.Annotations}})

		Expect(w.Events()).To(HaveExactElements(
			looptest.Event("Warning AnnotationIgnored Machine/a: On the Machine, ", "repiar"),
			looptest.Event("Warning AnnotationIgnored Machine/a: On the Node, ", "vm-gnoe")))
	})
})
