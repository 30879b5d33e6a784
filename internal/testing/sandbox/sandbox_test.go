package sandbox_test

import (
	"context"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/loopback"
)

var s *sandbox.Sandbox

var _ = BeforeSuite(func(ctx context.Context) {
	var err error
	s, err = sandbox.Start(ctx, sandbox.Options{Progress: GinkgoWriter})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() {
		Expect(s.Stop()).To(Succeed())
		Expect(s.Dir).NotTo(BeADirectory())
		Expect(s.Controller.Signal(syscall.Signal(0))).To(MatchError(os.ErrProcessDone))
		Expect(s.Manager.Signal(syscall.Signal(0))).To(MatchError(os.ErrProcessDone))
	})
})

// asController returns a client with the kubeconfig that the controller has in the given flag.
func asController(flag string) kubernetes.Interface {
	GinkgoHelper()
	args := s.Controller.Args()
	path := strings.TrimPrefix(args[slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, flag) })], flag+"=")
	config, err := clientcmd.BuildConfigFromFlags("", path)
	Expect(err).NotTo(HaveOccurred())
	return kubernetes.NewForConfigOrDie(config)
}

func errorOf(_ any, err error) error { return err }

// portable leaves out the flags that name a path, an address or a port.
func portable(flags []string) []string {
	return slices.DeleteFunc(slices.Clone(flags), func(flag string) bool {
		name, _, _ := strings.Cut(flag, "=")
		return slices.Contains([]string{"--control-kubeconfig", "--target-kubeconfig", "--gpu-kubeconfig", "--gpu-settings", "--address", "--port"}, name)
	})
}

var _ = Describe("A sandbox", func() {
	beForbidden := MatchError(apierrors.IsForbidden, "IsForbidden")
	all, one := metav1.ListOptions{}, metav1.GetOptions{}

	It("accepts the sample Deployment and Secret, and runs on that Deployment's flags", func(ctx context.Context) {
		Expect(s.Apply(ctx, "../../../kubernetes/deployment.yaml", "../../../kubernetes/secret.yaml")).To(Succeed())

		deployment, err := s.Control.AppsV1().Deployments(s.Namespace).Get(ctx, "machine-controller-manager", one)
		Expect(err).NotTo(HaveOccurred())
		containers := deployment.Spec.Template.Spec.Containers
		Expect(portable(s.Manager.Args())).To(Equal(portable(containers[0].Args)))
		Expect(portable(s.Controller.Args())).To(Equal(portable(containers[1].Args)))
		Expect(portable(s.Controller.Args())).To(ConsistOf(
			"--kube-api-qps=100", "--kube-api-burst=200", "--namespace="+s.Namespace, "--v=3",
			"--machine-creation-timeout=20m", "--machine-drain-timeout=2h", "--machine-health-timeout=10m",
			"--machine-safety-apiserver-statuscheck-timeout=30s", "--machine-safety-apiserver-statuscheck-period=1m",
			"--machine-safety-orphan-vms-period=30m",
		), "these are Gardener's")
	})

	It("denies the controller in the seed what Gardener denies it", func(ctx context.Context) {
		seed := asController("--control-kubeconfig")

		Expect(seed.CoreV1().Secrets(s.Namespace).List(ctx, all)).Error().NotTo(HaveOccurred())
		Expect(errorOf(seed.CoreV1().Secrets("").List(ctx, all))).To(beForbidden)
		Expect(errorOf(seed.CoreV1().ConfigMaps(s.Namespace).List(ctx, all))).To(beForbidden)
		Expect(errorOf(seed.CoreV1().Nodes().List(ctx, all))).To(beForbidden)
		Expect(errorOf(seed.CoordinationV1().Leases(s.Namespace).Get(ctx, "another", one))).To(beForbidden)
	})

	It("denies the controller in the shoot what Gardener denies it", func(ctx context.Context) {
		shoot := asController("--target-kubeconfig").CoreV1()
		event := &corev1.Event{ObjectMeta: metav1.ObjectMeta{Name: "event"}}

		Expect(shoot.Secrets(metav1.NamespaceSystem).List(ctx, all)).Error().NotTo(HaveOccurred())
		Expect(errorOf(shoot.Secrets(metav1.NamespaceSystem).Watch(ctx, all))).To(beForbidden)
		Expect(errorOf(shoot.Secrets(metav1.NamespaceDefault).List(ctx, all))).To(beForbidden)
		Expect(errorOf(shoot.ConfigMaps(metav1.NamespaceSystem).List(ctx, all))).To(beForbidden)

		// The sandbox also applies rbac-join.yaml, which allows these Events. Gardener does not have it.
		joinRights, err := s.Sample("rbac-join.yaml")
		Expect(err).NotTo(HaveOccurred())
		Expect(s.ShootKubectl(ctx, "delete", "--filename", joinRights)).Error().NotTo(HaveOccurred())
		DeferCleanup(func(ctx context.Context) {
			Expect(s.ShootKubectl(ctx, "create", "--validate=false", "--filename", joinRights)).Error().NotTo(HaveOccurred())
		})
		Eventually(func() error {
			return errorOf(shoot.Events(metav1.NamespaceDefault).Create(ctx, event, metav1.CreateOptions{}))
		}).Should(beForbidden)
	})

	It("gives the controller a second account in the shoot, for charts", func(ctx context.Context) {
		charts := asController("--gpu-kubeconfig").CoreV1()
		Expect(charts.Secrets(metav1.NamespaceAll).List(ctx, all)).Error().NotTo(HaveOccurred())

		s.ShootLink.Cut()
		DeferCleanup(s.ShootLink.Restore)
		Expect(errorOf(charts.Secrets(metav1.NamespaceAll).List(ctx, all))).To(HaveOccurred())
	})

	It("cuts the controller off from one API server, and no one else", func(ctx context.Context) {
		seed, shoot := asController("--control-kubeconfig").CoreV1(), asController("--target-kubeconfig").CoreV1()

		s.ShootLink.Cut()
		DeferCleanup(s.ShootLink.Restore)

		Expect(errorOf(shoot.Nodes().List(ctx, all))).To(MatchError(syscall.ECONNREFUSED))
		Expect(seed.Secrets(s.Namespace).List(ctx, all)).Error().NotTo(HaveOccurred())
		Expect(s.Target.CoreV1().Nodes().List(ctx, all)).Error().NotTo(HaveOccurred())
	})

	It("starts the controller again on its port, with flags that override Gardener's", func(ctx context.Context) {
		url := s.Controller.URL()
		restart := func(flags ...string) {
			Expect(s.Controller.Stop()).To(BeZero())
			Expect(loopback.Answers(ctx, http.DefaultClient, url+"/healthz")).To(BeFalse())
			Expect(s.Controller.Start(flags...)).To(Succeed())
			Eventually(loopback.Answers).WithArguments(ctx, http.DefaultClient, url+"/healthz").Should(BeTrue())
		}

		restart("--profiling")
		Expect(loopback.Answers(ctx, http.DefaultClient, url+"/debug/pprof/")).To(BeTrue())
		restart()
		Expect(loopback.Answers(ctx, http.DefaultClient, url+"/debug/pprof/")).To(BeFalse())
	})

	It("runs a further controller on a port of its own, and does not restart that", func(ctx context.Context) {
		second, err := s.RunController("second")
		Expect(err).NotTo(HaveOccurred())
		Expect(second.URL()).NotTo(Equal(s.Controller.URL()))
		Eventually(loopback.Answers).WithArguments(ctx, http.DefaultClient, second.URL()+"/healthz").Should(BeTrue())

		Expect(second.Signal(syscall.SIGKILL)).To(Succeed())

		Eventually(second.Exited()).Should(BeClosed())
		Consistently(loopback.Answers).WithArguments(ctx, http.DefaultClient, second.URL()+"/healthz").Should(BeFalse())
	})

	It("restarts the manager when it exits", func(ctx context.Context) {
		Expect(s.Manager.Signal(syscall.SIGKILL)).To(Succeed())

		Eventually(s.Manager.Restarts).Should(Equal(1))
		Expect(s.Manager.WaitReady(ctx)).To(Succeed())
	})
})
