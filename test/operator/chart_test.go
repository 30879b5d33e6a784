package operator_test

import (
	"context"
	"os/exec"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/test/internal/shoot"
)

const (
	image   = "controller: {image: registry.example.com/vcd:1}\n"
	mcmName = "machine-controller-manager"
)

func render(namespace, values string) (string, error) {
	install := action.NewInstall(&action.Configuration{Log: GinkgoWriter.Printf})
	install.ClientOnly, install.DryRun, install.ReleaseName, install.Namespace = true, true, "vcd", namespace
	release, err := install.Run(must(loader.Load("../../kubernetes/chart")), must(chartutil.ReadValues([]byte(values))))
	if err != nil {
		return "", err
	}
	return release.Manifest, nil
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

	It("grants enough, in place of Gardener's roles, to make, drain, roll and repair a pool", func(ctx context.Context) {
		// The sandbox's two ServiceAccounts have the names that the chart gives them.
		kubectl(ctx, sandbox.ControlKubeconfig, must(render(s.Namespace, image+"target: {mode: kubeconfig, secretName: shoot}")), "apply", "-f", "-")
		kubectl(ctx, sandbox.TargetKubeconfig, must(render("kube-system", "target: {rightsOnly: true}")), "apply", "-f", "-")
		kubectl(ctx, sandbox.TargetKubeconfig, "", "delete", "-n", "kube-system", "clusterrolebinding,rolebinding", "gardener.cloud:target:"+mcmName)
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
		s.AddClass("second", nil)
		s.Roll("pool", "second")
		s.AwaitRunning(2, HaveField("Spec.Class.Name", "second"))
		Expect(s.AllPods(ctx)).To(BeEmpty())
		s.TearDown()
		for _, log := range logs {
			Expect(log()).NotTo(MatchRegexp(`forbidden: User.*`))
		}
	})
})
