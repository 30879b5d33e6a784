package operator_test

import (
	"context"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/config"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/rendered"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

const cloudName = "vcd-cloud-controller"

// withCloud returns values that switch the cloud controller on, with further keys of its own.
func withCloud(keys string) string {
	return image + "cloudController: {enabled: true, secretName: vcd, config: {cluster: '1.30', loadBalancers: {network: nodes}}, " + keys + "}\n"
}

func cloudPod(manifest string) corev1.PodTemplateSpec {
	GinkgoHelper()
	return deploymentPod(manifest, cloudName)
}

func cloudRules(manifest string) map[string][]rbacv1.PolicyRule { return rulesOf(manifest, cloudName) }

var _ = Describe("The chart's cloud controller", func() {
	It("is left out by default, and says which value it lacks", func() {
		Expect(render("any", image)).NotTo(ContainSubstring(cloudName))
		for values, message := range map[string]string{
			image + "cloudController: {enabled: true, secretName: a}":                   "set cloudController.config.cluster",
			image + "cloudController: {enabled: true, config: {cluster: a}}":            "set cloudController.secretName",
			image + "cloudController: {enabled: true, config: {cluster: a, regoin: b}}": "regoin",
			image + "cloudController: {enabled: true, config: {cluster: 1.30}}":         "cluster",
			withCloud("") + "target: {mode: none}":                                      "needs a cluster to serve",
			withCloud("") + "target: {mode: kubeconfig, secretName: a}":                 "set cloudController.kubeconfigSecretName",
		} {
			Expect(render("any", values)).Error().To(MatchError(ContainSubstring(message)), values)
		}
	})

	It("gets a configuration that it can read, and a new pod when that changes", func() {
		manifest := must(render("nodes", withCloud("")))
		written := rendered.Objects[corev1.ConfigMap](manifest, "ConfigMap")[0].Data["config.yaml"]
		Expect(config.Parse([]byte(written))).To(And(HaveField("Namespace", "nodes"), HaveField("Cluster", "1.30"), HaveField("LoadBalancers.Network", "nodes")))
		Expect(cloudPod(manifest).Annotations).NotTo(Equal(cloudPod(must(render("other", withCloud("")))).Annotations))
	})

	It("can start on an uninitialized Node of its own cluster, as the sample Deployment can", func() {
		plain := cloudPod(sample("cloud-controller.yaml")).Spec
		Expect(plain.Tolerations).To(ContainElement(HaveField("Key", "node.cloudprovider.kubernetes.io/uninitialized")))
		pod := cloudPod(must(render("any", withCloud("")+"tolerations: [{key: mine}]"))).Spec
		Expect(pod).To(And(HaveField("HostNetwork", true), HaveField("DNSPolicy", corev1.DNSDefault), HaveField("Affinity", plain.Affinity)))
		Expect(pod.Tolerations).To(ConsistOf(append(plain.Tolerations, corev1.Toleration{Key: "mine"})))
		plain.Containers[0].Image = pod.Containers[0].Image
		Expect(pod.Containers).To(Equal(plain.Containers))
	})

	It("has the rights of rbac-cloud-controller.yaml in the cluster that it serves, and none elsewhere", func() {
		wanted := cloudRules(sample("rbac-cloud-controller.yaml"))
		Expect(wanted).To(HaveLen(2))
		for _, values := range []string{withCloud(""), "target: {rightsOnly: true}\ncloudController: {enabled: true}"} {
			Expect(cloudRules(must(render("any", values)))).To(Equal(wanted), values)
		}
		for _, mode := range []string{"kubeconfig", "gardener"} {
			manifest := must(render("any", withCloud("kubeconfigSecretName: b")+"target: {secretName: a, mode: "+mode+"}"))
			Expect(cloudRules(manifest)).To(BeEmpty())
			Expect(cloudPod(manifest).Spec).To(And(HaveField("AutomountServiceAccountToken", HaveValue(BeFalse())), HaveField("HostNetwork", false)))
		}
	})

	It("is scraped through a Service that selects no other pod", func() {
		manifest := must(render("any", withCloud("")+"serviceMonitor: {enabled: true}"))
		Expect(strings.Count(manifest, "kind: ServiceMonitor")).To(Equal(2))
		Expect(manifest).To(shoot.Containing("scheme: https"))
		selecting := slices.DeleteFunc(rendered.Objects[corev1.Service](manifest, "Service"), func(service corev1.Service) bool {
			return !labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(cloudPod(manifest).Labels))
		})
		Expect(selecting).To(ConsistOf(HaveField("Name", cloudName)))
	})

	DescribeTable("makes a pod that the API server admits", func(ctx context.Context, namespace, standard, values string) {
		meta := metav1.ObjectMeta{Name: namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": standard}}
		must(s.Control.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{}))
		manifest := must(render(namespace, values))
		kubectl(ctx, sandbox.ControlKubeconfig, manifest, "apply", "-f", "-")
		pod := cloudPod(manifest)
		pod.Name = "pod"
		must(s.Control.CoreV1().Pods(namespace).Create(ctx, &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, metav1.CreateOptions{}))
	},
		Entry("on the host's network", "cloud-host", "privileged", withCloud("")),
		Entry("on the pod network", "cloud-local", "restricted", withCloud("hostNetwork: false")),
		Entry("for another cluster", "cloud-remote", "restricted", withCloud("kubeconfigSecretName: b")+"target: {mode: kubeconfig, secretName: a}"),
		Entry("under Gardener", "cloud-gardener", "restricted", withCloud("")+"target: {mode: gardener, secretName: generic}\npodLabels: {a: b}"),
	)
})
