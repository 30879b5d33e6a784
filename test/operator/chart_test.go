package operator_test

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	appsv1 "k8s.io/api/apps/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/csrtest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/rendered"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

const (
	image   = "controller: {image: registry.example.com/vcd:1}\n"
	mcmName = "machine-controller-manager"
)

// dryRun installs the chart in no cluster. The cluster that it assumes also serves the given APIs.
func dryRun(namespace, values string, apiVersions ...string) (*release.Release, error) {
	install := action.NewInstall(&action.Configuration{Log: GinkgoWriter.Printf})
	install.ClientOnly, install.DryRun, install.ReleaseName, install.Namespace = true, true, "vcd", namespace
	install.APIVersions = apiVersions
	return install.Run(must(loader.Load("../../kubernetes/chart")), must(chartutil.ReadValues([]byte(values))))
}

func render(namespace, values string) (string, error) {
	rendered, err := dryRun(namespace, values)
	if err != nil {
		return "", err
	}
	return rendered.Manifest, nil
}

func joinRules(manifest string) map[string][]rbacv1.PolicyRule { return rulesOf(manifest, ":join") }

// rulesOf returns the rules of a manifest's roles whose names end so, by their namespace.
func rulesOf(manifest, suffix string) map[string][]rbacv1.PolicyRule {
	rules := map[string][]rbacv1.PolicyRule{}
	for _, role := range rendered.Objects[rbacv1.Role](manifest, "Role", "ClusterRole") {
		if strings.HasSuffix(role.Name, suffix) {
			rules[role.Namespace] = role.Rules
		}
	}
	return rules
}

func deploymentPod(manifest, name string) corev1.PodTemplateSpec {
	GinkgoHelper()
	var deployment appsv1.Deployment
	Expect(rendered.Objects[appsv1.Deployment](manifest, "Deployment")).To(ContainElement(HaveField("Name", name), &deployment))
	return deployment.Spec.Template
}

func podOf(values string) corev1.PodSpec {
	GinkgoHelper()
	return rendered.Objects[appsv1.Deployment](must(render("any", image+values)), "Deployment")[0].Spec.Template.Spec
}

func kubectl(ctx context.Context, kubeconfig, stdin string, args ...string) {
	GinkgoHelper()
	cmd := exec.CommandContext(ctx, s.KubectlPath, append(args, "--kubeconfig", s.Path(kubeconfig), "--cache-dir", GinkgoT().TempDir())...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", output)
}

// portable leaves out the flags that make sense only in a pod.
func portable(container corev1.Container) []string {
	return slices.DeleteFunc(container.Args, func(arg string) bool {
		return strings.Contains(arg, "kubeconfig=") || strings.HasPrefix(arg, "--port=")
	})
}

var _ = Describe("The chart", func() {
	DescribeTable("makes a pod that the restricted standard admits",
		func(ctx context.Context, namespace, values, targetFlag string) {
			restricted := metav1.ObjectMeta{Name: namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}
			must(s.Control.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: restricted}, metav1.CreateOptions{}))
			kubectl(ctx, sandbox.ControlKubeconfig, must(render(namespace, image+values)), "apply", "-f", "-")

			pod := must(s.Control.AppsV1().Deployments(namespace).Get(ctx, mcmName, metav1.GetOptions{})).Spec.Template
			pod.Name = "pod"
			must(s.Control.CoreV1().Pods(namespace).Create(ctx, &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, metav1.CreateOptions{}))
			Expect(pod.Spec.Containers).To(And(HaveLen(2), HaveEach(And(
				HaveField("Args", ContainElement(HaveSuffix(targetFlag))), HaveField("LivenessProbe", Not(BeNil())), HaveField("SecurityContext.ReadOnlyRootFilesystem", HaveValue(BeTrue())),
			))))
		},
		Entry("for its own cluster", "local", "", "inClusterConfig"),
		Entry("for no cluster", "none", "target: {mode: none}", "--target-kubeconfig=none"),
		Entry("under Gardener, with GPU pools", "gardener", "target: {mode: gardener, secretName: generic}\ngpu: {kubeconfigSecretName: a, settingsSecretName: b}\n"+
			"podLabels: {a: b}\ntolerations: [{operator: Exists}]", "generic-kubeconfig/kubeconfig"),
	)

	It("says which value is missing or misspelt", func() {
		for values, message := range map[string]string{"": "set controller.image", image + "target: {mode: kubeconfig}": "set target.secretName", image + "replica: 2": "replica"} {
			Expect(render("any", values)).Error().To(MatchError(ContainSubstring(message)))
		}
		Expect(render("any", image+"serviceMonitor: {enabled: true, labels: {release: mine}}")).To(shoot.Containing("kind: ServiceMonitor", "\n    release: mine"))
	})

	It("lets the pod onto a control plane node of its own cluster, unless the values say where it goes", func() {
		const role = "node-role.kubernetes.io/control-plane"
		tolerating := HaveField("Tolerations", ConsistOf(corev1.Toleration{Key: role, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}))
		preferring := HaveField("Affinity.NodeAffinity", HaveValue(And(
			HaveField("RequiredDuringSchedulingIgnoredDuringExecution", BeNil()),
			HaveField("PreferredDuringSchedulingIgnoredDuringExecution", ConsistOf(HaveField("Preference.MatchExpressions", ConsistOf(HaveField("Key", role))))),
		)))
		Expect(podOf("")).To(And(tolerating, preferring))
		Expect(podOf("tolerations: [{key: mine}]")).To(HaveField("Tolerations", ConsistOf(corev1.Toleration{Key: "mine"})))
		Expect(podOf("affinity: {podAffinity: {}}")).To(And(tolerating, HaveField("Affinity", Equal(&corev1.Affinity{PodAffinity: &corev1.PodAffinity{}}))))
		for _, values := range []string{"preferControlPlane: false", "target: {mode: gardener, secretName: generic}", "target: {mode: kubeconfig, secretName: shoot}"} {
			Expect(podOf(values)).To(And(HaveField("Tolerations", BeEmpty()), HaveField("Affinity.NodeAffinity", BeNil())), values)
		}
	})

	It("has the rights of rbac-join.yaml wherever it brings the target's rights, unless they are switched off", func() {
		wanted := joinRules(string(must(os.ReadFile("../../kubernetes/rbac-join.yaml"))))
		Expect(wanted).NotTo(BeEmpty())
		for _, values := range []string{image, "target: {rightsOnly: true}"} {
			Expect(joinRules(must(render("any", values)))).To(Equal(wanted), values)
		}
		for _, values := range []string{"target: {joinRights: false}", "target: {mode: gardener, secretName: generic}", "target: {mode: none}"} {
			Expect(must(render("any", image+values))).NotTo(ContainSubstring(":join"), values)
		}
	})

	It("says what to do next, and how to install MCM's CRDs if they are missing", func() {
		Expect(must(dryRun("nodes", image)).Info.Notes).To(shoot.Containing("lacks MCM's CRDs", "-f '{{.Dir}}'", "join: {method: kubeadm}", "get machines -n nodes"))
		Expect(must(dryRun("nodes", image, "machine.sapcloud.io/v1alpha1")).Info.Notes).To(HavePrefix("The controller serves"))
		Expect(must(dryRun("nodes", "target: {rightsOnly: true}")).Info.Notes).To(HavePrefix("The ServiceAccount nodes/" + mcmName))
	})

	It("grants enough, in place of the sample roles, to make, drain and repair a pool, and to roll it to a class that joins by kubeadm", func(ctx context.Context) {
		// The sandbox's two ServiceAccounts have the names that the chart gives them.
		kubectl(ctx, sandbox.ControlKubeconfig, must(render(s.Namespace, image+"target: {mode: kubeconfig, secretName: shoot}")), "apply", "-f", "-")
		kubectl(ctx, sandbox.TargetKubeconfig, must(render("kube-system", "target: {rightsOnly: true}")), "apply", "-f", "-")
		kubectl(ctx, sandbox.TargetKubeconfig, "", "delete", "-n", "kube-system", "clusterrolebinding,rolebinding", "gardener.cloud:target:"+mcmName)
		kubectl(ctx, sandbox.TargetKubeconfig, "", "delete", "-f", must(s.Sample("rbac-join.yaml")))
		Expect(s.Control.RbacV1().Roles(s.Namespace).Get(ctx, mcmName, metav1.GetOptions{})).NotTo(HaveField("Rules", ContainElement(HaveField("Verbs", ContainElement("deletecollection")))))

		containers := must(s.Control.AppsV1().Deployments(s.Namespace).Get(ctx, mcmName, metav1.GetOptions{})).Spec.Template.Spec.Containers
		logs := []func() (string, error){s.LogFromNow("manager"), s.LogFromNow("controller")}
		s.Manager.Stop()
		Expect(s.Manager.Start(portable(containers[0])...)).To(Succeed())
		s.RestartController(portable(containers[1])...)

		s.AddClass("first", shoot.Spec{"antiAffinity": "preferred"})
		s.AddPool("pool", "first", 2)
		name := s.AwaitRunning(2)[0].Name
		Expect(s.VCD.PowerOff(name)).To(Succeed())
		Eventually(s.Events(name)).Should(ContainElement(ContainSubstring("Repaired")))
		s.AddPod(ctx, "app", name)
		s.AddClass("second", shoot.Spec{"join": shoot.Spec{"method": "kubeadm"}})
		s.Roll("pool", "second")
		name = s.AwaitRunning(2, HaveField("Spec.Class.Name", "second"))[0].Name
		s.SendCSR("renewal", csrtest.Serving(name, s.VM(name).NICs[0].IP))
		Eventually(s.CSRConditions("renewal")).Should(ConsistOf(certificatesv1.CertificateApproved))
		Expect(s.AllPods(ctx)).To(BeEmpty())
		s.TearDown()
		for _, log := range logs {
			Expect(log()).NotTo(MatchRegexp(`forbidden: User.*`))
		}
	})
})
