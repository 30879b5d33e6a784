package gpu_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
)

var _ = Describe("The rights for charts", func() {
	It("fall back to the target's, and one message says what those lack until it is granted", func() {
		start(settings{}, "--gpu-kubeconfig=")
		addGPUPool("gpu", 1)
		Eventually(s.Events("gpu")).Should(told("Warning ChartRightsMissing", "kubernetes/gpu/rbac.yaml", "--gpu-kubeconfig"))
		worker := awaitOnlyNode()
		awaitReconcile(worker)

		var warnings []string
		Expect(s.Events("gpu")()).To(ContainElement(HavePrefix("Warning"), &warnings))
		Expect(warnings).To(HaveLen(1))
		Expect(wasTainted(worker)).To(BeFalse())
		Expect(releases()).To(BeEmpty())
		Expect(metrics()).To(inState("failed", charts.Stack, charts.Operator, charts.Adapter))

		bindings := s.Target.RbacV1().ClusterRoleBindings()
		grant := must(bindings.Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "gardeners-account-installs-charts"},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceSystem, Name: "machine-controller-manager"}},
		}, metav1.CreateOptions{}))
		DeferCleanup(bindings.Delete, grant.Name, metav1.DeleteOptions{})
		awaitCurrent()
		Eventually(node(worker)).Should(offer(wholeGPU))
	})

	It("install nothing into the seed, even if they are its administrator's", func() {
		namespaces := must(s.Control.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})).Items
		start(settings{}, "--gpu-kubeconfig="+s.Path(sandbox.ControlKubeconfig))
		addGPUClass("gpu")
		Eventually(s.Events("gpu")).Should(told("Warning ChartFailed", "--gpu-kubeconfig leads to the seed"))

		Expect(must(s.Control.CoreV1().Secrets("").List(ctx, helmRecords)).Items).To(BeEmpty())
		Expect(must(s.Control.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})).Items).To(Equal(namespaces))
		Expect(s.Run("get", "customresourcedefinitions", "-o", "name")).NotTo(Or(ContainSubstring("nvidia"), ContainSubstring("monitoring")))
		Expect(releases()).To(BeEmpty())
	})
})
