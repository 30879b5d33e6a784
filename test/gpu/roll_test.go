package gpu_test

import (
	"os"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// addSampleBudget creates the PodDisruptionBudget that the docs recommend.
func addSampleBudget() {
	GinkgoHelper()
	var budget policyv1.PodDisruptionBudget
	Expect(yaml.UnmarshalStrict(must(os.ReadFile(must(s.Sample("gpu/pdb.yaml")))), &budget)).To(Succeed())
	budgets := s.Target.PolicyV1().PodDisruptionBudgets(budget.Namespace)
	must(budgets.Create(ctx, &budget, metav1.CreateOptions{}))
}

func removeInference() {
	GinkgoHelper()
	Expect(s.Target.PolicyV1().PodDisruptionBudgets("default").DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})).To(Succeed())
	Expect(s.Target.CoreV1().Pods("default").DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{})).To(Succeed())
}

// addInference runs a pod that the sample budget covers.
func addInference(node string) {
	GinkgoHelper()
	pods := s.Target.CoreV1().Pods("default")
	pod := must(pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "inference-", Labels: map[string]string{"app": "inference"}},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}, metav1.CreateOptions{}))
	Eventually(pods.Get).WithArguments(ctx, pod.Name, metav1.GetOptions{}).Should(HaveField("Status.Phase", corev1.PodRunning))
}

// serving returns the Nodes of the pods that addInference has made, and that have not been evicted.
func serving() (nodes []string) {
	GinkgoHelper()
	for _, pod := range must(s.Target.CoreV1().Pods("default").List(ctx, metav1.ListOptions{})).Items {
		if pod.DeletionTimestamp == nil {
			nodes = append(nodes, pod.Spec.NodeName)
		}
	}
	return nodes
}

var _ = Describe("A roll of a GPU pool", func() {
	AfterEach(removeInference)

	It("keeps a GPU in service under the sample budget, while the new Nodes have none", func() {
		start(settings{})
		addGPUPool("gpu", 2)
		s.AwaitRunning(2)
		Eventually(s.Nodes).Should(HaveEach(offer(wholeGPU)))
		old := s.MachineNames()
		for _, name := range old {
			addInference(name)
		}
		addSampleBudget()

		s.GPUs.Withhold(func(node string) bool { return !slices.Contains(old, node) })
		addGPUClass("next")
		s.Roll("gpu", "next")
		Eventually(serving).Should(HaveExactElements(BeElementOf(old)))
		last := serving()[0]
		Eventually(s.Machine(last)).ShouldNot(HaveField("DeletionTimestamp", BeNil()))
		Eventually(node(last)).Should(HaveField("Spec.Unschedulable", true))
		Consistently(serving, "2s").Should(ConsistOf(last))
		Expect(node(last)()).To(haveAllocatable(wholeGPU, "1"))

		By("going on once the evicted pod runs on a new GPU")
		s.GPUs.Withhold(nil)
		var fresh []corev1.Node
		Eventually(s.Nodes).Should(ContainElement(And(offer(wholeGPU), HaveField("Name", Not(BeElementOf(old)))), &fresh))
		addInference(fresh[0].Name)
		Eventually(serving).Should(ConsistOf(fresh[0].Name))
	})
})
