package gpu_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const podSecurity = "pod-security.kubernetes.io/enforce"

// enforce sets the Pod Security level of a namespace, which is given as JSON.
func enforce(namespace, level string) {
	GinkgoHelper()
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %s}}}`, podSecurity, level)
	must(s.Target.CoreV1().Namespaces().Patch(ctx, namespace, types.MergePatchType, patch, metav1.PatchOptions{}))
}

func enforced(namespace string) func() string {
	return func() string {
		return must(s.Target.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{})).Labels[podSecurity]
	}
}

var _ = Describe("Pod Security", func() {
	It("admits the charts' privileged pods, unless a person has set another level", func() {
		must(s.Target.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{
			ObjectMeta: metav1.ObjectMeta{Name: "licensed", Labels: map[string]string{podSecurity: "baseline"}},
		}, metav1.CreateOptions{}))
		wanted := settings{adapter: off, stack: chart{Namespace: "watching"}, operator: chart{Namespace: "licensed"}}
		start(wanted)
		addGPUPool("gpu", 1)
		worker := awaitOnlyNode()
		Eventually(s.Events("gpu")).Should(told("Warning PodSecurityTooStrict", "namespace licensed", `"baseline"`))
		Expect(enforced("licensed")()).To(Equal("baseline"))
		Expect(enforced("watching")()).To(BeEmpty())
		Expect(node(worker)()).NotTo(haveAllocatable(wholeGPU, "1"))

		By("labelling a namespace without a level, and that of Prometheus once it has a node exporter")
		enforce("licensed", "null")
		wanted.stack.Values = values{"nodeExporter": values{"enabled": true}}
		write(wanted)
		Eventually(node(worker)).Should(offer(wholeGPU))
		Expect(enforced("licensed")()).To(Equal("privileged"))
		Eventually(enforced("watching")).Should(Equal("privileged"))
	})
})
