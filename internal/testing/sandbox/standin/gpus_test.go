package standin_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/standin"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// gpuVMs has one VM with a vGPU, which any number of Nodes may claim.
func gpuVMs() []vcdsim.VM {
	return []vcdsim.VM{{ID: "urn:gpu", GPUPolicy: vcdsim.GPUPolicy}, {ID: "urn:plain"}}
}

func addReadyNode(ctx context.Context, name, vm string, labels map[string]string, taints ...corev1.Taint) (get func() (*corev1.Node, error)) {
	must(shoot.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec:       corev1.NodeSpec{ProviderID: "vcd://" + vm, Taints: taints},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}, metav1.CreateOptions{}))
	return func() (*corev1.Node, error) { return shoot.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}) }
}

func podTemplate(labels map[string]string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
}

func withGPUs(count string) types.GomegaMatcher {
	return HaveField("Status.Allocatable", HaveKeyWithValue(corev1.ResourceName("nvidia.com/gpu"), resource.MustParse(count)))
}

func enforce(ctx context.Context, level string) {
	labelled := must(shoot.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{}))
	metav1.SetMetaDataLabel(&labelled.ObjectMeta, "pod-security.kubernetes.io/enforce", level)
	must(shoot.CoreV1().Namespaces().Update(ctx, labelled, metav1.UpdateOptions{}))
}

var _ = Describe("A device plugin", func() {
	withNothing := HaveField("Status.Allocatable", BeEmpty())

	BeforeEach(func(ctx context.Context) {
		enforce(ctx, "privileged")
		labels, sets := map[string]string{"app": "plugin"}, shoot.AppsV1().DaemonSets(namespace)
		template := podTemplate(labels)
		template.Spec.Tolerations = []corev1.Toleration{{Key: "known", Operator: corev1.TolerationOpExists}}
		set := must(sets.Create(ctx, &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Name: "some-device-plugin"},
			Spec:       appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template},
		}, metav1.CreateOptions{}))
		DeferCleanup(sets.Delete, set.Name, metav1.DeleteOptions{})
	})

	It("advertises the GPU of a Node that has one, and whose taints it tolerates", func(ctx context.Context) {
		plain := addReadyNode(ctx, "plain", "urn:plain", nil)
		barred := addReadyNode(ctx, "barred", "urn:gpu", nil, corev1.Taint{Key: "unknown", Effect: corev1.TaintEffectNoSchedule})
		served := addReadyNode(ctx, "served", "urn:gpu", nil, corev1.Taint{Key: "known", Effect: corev1.TaintEffectNoSchedule})
		Eventually(served).Should(withGPUs("1"))

		gpus.Withhold(standin.AllNodes)
		Eventually(served).Should(withGPUs("0"))
		gpus.Withhold(nil)
		Eventually(served).Should(withGPUs("1"))
		Expect(plain()).To(withNothing)
		Expect(barred()).To(withNothing)
	})

	It("comes with a MIG manager, which tries once per pod", func(ctx context.Context) {
		inState := func(state string) types.GomegaMatcher {
			return HaveField("Labels", HaveKeyWithValue("nvidia.com/mig.config.state", state))
		}
		gpus.FailMIG(1)
		node := addReadyNode(ctx, "sliced", "urn:gpu", map[string]string{"nvidia.com/mig.config": "all-1g.5gb", "nvidia.com/gpu.deploy.mig-manager": "true"})
		Eventually(node).Should(And(inState("failed"), withNothing))

		removePod(ctx, "nvidia-mig-manager-sliced")
		Eventually(node).Should(And(inState("success"), withGPUs("1")))
	})
})

var _ = Describe("A hook Job", func() {
	It("completes, unless it is held", func(ctx context.Context) {
		jobs, template := shoot.BatchV1().Jobs(namespace), podTemplate(nil)
		template.Spec.RestartPolicy = corev1.RestartPolicyNever
		release := hooks.Hold()
		must(jobs.Create(ctx, &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Name: "hook", Annotations: map[string]string{"helm.sh/hook": "pre-install"}},
			Spec:       batchv1.JobSpec{Template: template},
		}, metav1.CreateOptions{}))
		job := func() (*batchv1.Job, error) { return jobs.Get(ctx, "hook", metav1.GetOptions{}) }
		Consistently(job).Should(HaveField("Status.Conditions", BeEmpty()))

		release()
		Eventually(job).Should(HaveField("Status.Conditions", ContainElement(HaveField("Type", batchv1.JobComplete))))
	})
})
