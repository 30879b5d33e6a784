package charts_test

import (
	"path"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/rendered"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

const (
	autoscalerName = "vcd-cluster-autoscaler"
	twoPools       = "pools: [{name: workers, min: 1, max: 5}, {name: gpu, min: 0, max: 1000000}]"
	otherCluster   = "target: {mode: kubeconfig, secretName: target}\n"
)

// withAutoscaler returns values that switch it on, with further keys of its own.
func withAutoscaler(keys string) string {
	return mainValues + "autoscaler: {enabled: true, image: theirs, " + keys + "}\n"
}

func autoscalerPod(manifest string) corev1.PodTemplateSpec {
	GinkgoHelper()
	deployments := rendered.Objects[appsv1.Deployment](manifest, "Deployment")
	return theOne(deployments, "autoscaler", func(d appsv1.Deployment) bool { return d.Name == autoscalerName }).Spec.Template
}

var _ = Describe("The chart's autoscaler", func() {
	It("is left out by default, and by values from a release that had none", func() {
		Expect(render(mainChart, "any", mainValues)).NotTo(ContainSubstring("autoscaler"))
		Expect(render(mainChart, "any", mainValues+"autoscaler: null")).NotTo(ContainSubstring("autoscaler"))
	})

	DescribeTable("says what is wrong", func(values string, words ...string) {
		Expect(render(mainChart, "any", values)).Error().To(MatchError(shoot.Containing(words...)))
	},
		Entry("without an image", mainValues+"autoscaler: {enabled: true, "+twoPools+"}", "set autoscaler.image"),
		Entry("without pools", withAutoscaler(""), "set autoscaler.pools"),
		Entry("with a misspelt key", withAutoscaler("pools: [{name: a, minimum: 1, max: 2}]"), "/autoscaler/pools/0", "minimum"),
		Entry("without a maximum", withAutoscaler("pools: [{name: a, min: 1}]"), "/autoscaler/pools/0", "missing property 'max'"),
		Entry("with a negative minimum", withAutoscaler("pools: [{name: a, min: -1, max: 2}]"), "/autoscaler/pools/0/min", "want 0"),
		Entry("with a size in quotes", withAutoscaler("pools: [{name: a, min: 1, max: '2'}]"), "/autoscaler/pools/0/max", "want integer"),
		Entry("with a dot in a name, at which it would be cut", withAutoscaler("pools: [{name: nodes.a, min: 1, max: 2}]"), "/autoscaler/pools/0/name", "nodes.a"),
		Entry("with a minimum above the maximum", withAutoscaler("pools: [{name: a, min: 3, max: 2}]"), "gives a a min of 3, which is above its max of 2"),
		Entry("with a pool named twice", withAutoscaler("pools: [{name: a, min: 1, max: 2}, {name: a, min: 1, max: 3}]"), "names a twice"),
		Entry("with a manager that it would not find", withAutoscaler(twoPools)+"name: mcm", "leave name at its default"),
		Entry("without a target cluster", withAutoscaler(twoPools)+"target: {mode: none}", "needs a cluster to serve"),
		Entry("without its own kubeconfig", withAutoscaler(twoPools)+otherCluster, "set autoscaler.kubeconfigSecretName"),
	)

	It("is told its pools and their namespace, and then the user's flags", func() {
		container := autoscalerPod(must(render(mainChart, "nodes", withAutoscaler(twoPools+", args: [--expander=priority]")))).Spec.Containers[0]
		Expect(container.Args).To(ContainElements("--cloud-provider=mcm", "--nodes=1:5:nodes.workers", "--nodes=0:1000000:nodes.gpu"))
		Expect(container.Args[len(container.Args)-1]).To(Equal("--expander=priority"))
		Expect(container.Args).NotTo(ContainElement(HavePrefix("--kubeconfig")))
		Expect(container.Env).To(ConsistOf(corev1.EnvVar{Name: "CONTROL_NAMESPACE", Value: "nodes"}))
	})

	It("goes onto a control plane node of its own cluster, where it cannot remove itself", func() {
		pod := autoscalerPod(must(render(mainChart, "any", withAutoscaler(twoPools)))).Spec
		Expect(pod.Tolerations).To(ConsistOf(HaveField("Key", "node-role.kubernetes.io/control-plane")))
		Expect(pod.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution).To(HaveLen(1))
	})

	It("finds another cluster by both its flag and its variable, and its pools by its ServiceAccount", func() {
		pod := autoscalerPod(must(render(mainChart, "any", withAutoscaler(twoPools+", kubeconfigSecretName: own")+otherCluster))).Spec
		Expect(pod.Volumes).To(ConsistOf(HaveField("Secret.SecretName", "own")))
		container := pod.Containers[0]
		kubeconfig := path.Join(container.VolumeMounts[0].MountPath, pod.Volumes[0].Secret.Items[0].Path)
		Expect(container.Args).To(ContainElement("--kubeconfig=" + kubeconfig))
		Expect(container.Env).To(ContainElement(corev1.EnvVar{Name: "TARGET_KUBECONFIG", Value: kubeconfig}))
		Expect(pod).To(And(HaveField("ServiceAccountName", autoscalerName), HaveField("AutomountServiceAccountToken", BeNil())))
	})
})
