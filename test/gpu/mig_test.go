package gpu_test

import (
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/standin"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

func slicedAs(layout string) func(*v1alpha1.MachineDeployment) {
	return func(pool *v1alpha1.MachineDeployment) {
		pool.Spec.Template.Spec.NodeTemplateSpec.Labels[migConfig] = layout
		pool.Spec.Template.Spec.NodeTemplateSpec.Labels[migManager] = "true"
	}
}

func slice(pool, layout string) {
	GinkgoHelper()
	s.Patch("machinedeployment", pool, fmt.Sprintf(`{"spec": {"template": {"spec": {"nodeTemplate": {"metadata": {"labels": {%q: %q, %q: "true"}}}}}}}`, migConfig, layout, migManager))
}

var _ = Describe("A vGPU", func() {
	It("offers the slice that its policy gives it, and is not split by a label", func() {
		start(settings{})
		s.AddClass("slice", shoot.Spec{"vGpuId": slicePolicy})
		s.AddPool("slice", "slice", 1)
		worker := awaitOnlyNode()
		Eventually(node(worker)).Should(offer(wholeGPU))

		addGPUClass("labelled")
		s.AddPool("labelled", "labelled", 1, func(pool *v1alpha1.MachineDeployment) {
			pool.Spec.Template.Spec.NodeTemplateSpec.Labels[migConfig] = "all-1g.5gb"
		})
		Eventually(s.Events("labelled")).Should(told("Warning MIGLabelIgnored", migConfig, "vGpuId"))
		Eventually(node(s.AwaitRunning(2)[0].Name)).Should(And(offer(wholeGPU), HaveField("Labels", And(HaveKey(migConfig), Not(HaveKey(migState))))))
		Expect(s.Events("slice")()).NotTo(told("MIGLabelIgnored"))
	})
})

var _ = Describe("MIG", Ordered, func() {
	strategy := policy("mig", "strategy")
	inMIGState := func(state string) OmegaMatcher { return HaveField("Labels", HaveKeyWithValue(migState, state)) }
	retries := func(machine string) (events []string) {
		Expect(s.Events(machine)()).To(ContainElement(HavePrefix("Warning MIGRetry"), &events))
		return events
	}
	var worker string

	It("has the strategy that all GPU pools need, even at zero", func() {
		start(settings{nodes: values{"migRetries": 2, "migRetryAfter": "2s"}})
		s.AddClass("plain", nil)
		s.AddPool("plain", "plain", 0, slicedAs("all-balanced"))
		addGPUPool("whole", 0)
		Eventually(strategy).Should(Equal("single"))

		s.AddPool("equal", "whole", 0, slicedAs("all-1g.5gb"))
		s.AddPool("varied", "whole", 0, slicedAs("all-balanced"))
		Eventually(strategy).Should(Equal("mixed"))
		s.Run("delete", "machinedeployment", "varied")
		Eventually(strategy).Should(Equal("single"))
	})

	It("can change often without Helm's history growing", func() {
		for range 2 {
			slice("whole", "all-balanced")
			Eventually(strategy).Should(Equal("mixed"))
			slice("whole", "all-disabled")
			Eventually(strategy).Should(Equal("single"))
		}
		slice("whole", "all-balanced")
		Eventually(releases).Should(Equal(map[string]string{stack: "1 deployed", adapter: "1 deployed", operator: "8 deployed"}))

		var history []corev1.Secret
		Expect(records()).To(ContainElement(HaveField("Labels", HaveKeyWithValue("name", charts.Operator)), &history))
		Expect(history).To(HaveLen(5))
	})

	It("is configured by a restarted manager after a failure, and a slice lifts the taint", func() {
		s.GPUs.Withhold(standin.AllNodes)
		s.GPUs.FailMIG(1)
		s.Scale("equal", 1)
		worker = awaitOnlyNode()
		Eventually(node(worker)).Should(And(inMIGState("success"), beTainted()))
		Eventually(s.Events(worker)).Should(told("Warning MIGRetry", "all-1g.5gb", "1 of 2"))

		s.GPUs.Withhold(nil)
		Eventually(node(worker)).Should(offer("nvidia.com/mig-1g.5gb"))
		Expect(node(worker)()).NotTo(HaveField("Status.Allocatable", HaveKey(corev1.ResourceName(wholeGPU))))
	})

	It("gets a bounded number of restarts, and then an Event", func() {
		// One more restart would succeed.
		s.GPUs.FailMIG(3)
		// The sandbox's driver can be quicker than MCM's label, and a whole GPU would lift the taint.
		s.GPUs.Withhold(func(node string) bool { return node != worker })
		s.Scale("whole", 1)
		stuck := s.AwaitRunning(2)[1].Name
		Eventually(node(stuck)).Should(HaveField("Labels", HaveKey(migState)))
		s.GPUs.Withhold(nil)

		Eventually(s.Events(stuck)).Should(told("Warning MIGFailed", "all-balanced", "after 2 restarts"))
		Expect(retries(stuck)).To(HaveLen(2))
		Eventually(node(stuck)).Should(And(inMIGState("failed"), beTainted()))
		Expect(retries(worker)).To(HaveLen(1), "the manager of another Node is left alone")
	})
})
