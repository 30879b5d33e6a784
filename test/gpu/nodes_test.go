package gpu_test

import (
	"context"
	"fmt"
	"slices"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/loop"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// startupTaint is spelt out, since the autoscaler and users' kubelets depend on it.
var startupTaint = corev1.Taint{Key: "startup-taint.cluster-autoscaler.kubernetes.io/vcd-gpu", Effect: corev1.TaintEffectNoSchedule}

const (
	wholeGPU   = "nvidia.com/gpu"
	migConfig  = "nvidia.com/mig.config"
	migState   = "nvidia.com/mig.config.state"
	migManager = "nvidia.com/gpu.deploy.mig-manager"
)

func node(name string) func() (*corev1.Node, error) {
	return func() (*corev1.Node, error) { return s.Target.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}) }
}

// awaitOnlyNode returns the name of the one Machine, once it is Running.
func awaitOnlyNode() string {
	GinkgoHelper()
	return s.AwaitRunning(1)[0].Name
}

func beTainted() OmegaMatcher { return HaveField("Spec.Taints", ContainElement(startupTaint)) }

func haveAllocatable(name corev1.ResourceName, amount string) OmegaMatcher {
	return HaveField("Status.Allocatable", HaveKeyWithValue(name, resource.MustParse(amount)))
}

// offer matches a Node on which a pod that asks for the resource can run.
func offer(name corev1.ResourceName) OmegaMatcher {
	return And(haveAllocatable(name, "1"), HaveField("Spec.Taints", BeEmpty()))
}

func patchNode(name, patch string) {
	GinkgoHelper()
	must(s.Target.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

// everTainted holds the names of all Nodes that have had the taint, however briefly.
var everTainted sync.Map

func watchTaints() {
	GinkgoHelper()
	factory := informers.NewSharedInformerFactory(s.Target, 0)
	Expect(loop.Watch(factory.Core().V1().Nodes().Informer(), func(node *corev1.Node) {
		if slices.Contains(node.Spec.Taints, startupTaint) {
			everTainted.Store(node.Name, true)
		}
	})).To(Succeed())
	DeferCleanup(must(loop.Start(context.Background(), factory)))
}

func wasTainted(name string) bool {
	_, found := everTainted.Load(name)
	return found
}

// awaitReconcile returns once the controller has done all that it means to do to a GPU Node as things
// stand. It leaves a stale note of MIG retries, which each reconcile clears, and does so twice: the
// second reconcile begins only when the first has ended.
func awaitReconcile(name string) {
	GinkgoHelper()
	for range 2 {
		patchNode(name, fmt.Sprintf(`{"metadata": {"labels": {%q: "success"}, "annotations": {%q: "{}"}}}`, migState, api.AnnotationMIGRetries))
		Eventually(node(name)).ShouldNot(HaveField("Annotations", HaveKey(api.AnnotationMIGRetries)))
	}
}
