package gpu_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A changed layout", func() {
	AfterEach(removeInference)

	having := func(layout string) OmegaMatcher { return HaveField("Labels", HaveKeyWithValue(migConfig, layout)) }
	inService := func(layout string) OmegaMatcher {
		return And(having(layout), offer(wholeGPU), HaveField("Labels", HaveKeyWithValue(migState, "success")), HaveField("Spec.Unschedulable", false))
	}

	It("reaches one drained Node at a time, and stops at a failure", func() {
		const old, broken, mended = "all-1g.5gb", "all-2g.10gb", "all-3g.20gb"
		wanted := settings{nodes: values{"migRetries": 0}}
		start(wanted)
		addGPUClass("gpu")
		s.AddPool("gpu", "gpu", 2, slicedAs(old))
		s.AwaitRunning(2)
		Eventually(s.Nodes).Should(HaveEach(And(inService(old), HaveField("Annotations", HaveKey("vcd.gardener.cloud/gpu-seen")))))
		names := s.MachineNames()
		for _, name := range names {
			addInference(name)
		}
		addSampleBudget()

		s.GPUs.FailMIG(1)
		slice("gpu", broken)
		Eventually(serving).Should(HaveLen(1))
		second := serving()[0]
		first := names[1-slices.Index(names, second)]
		Eventually(s.Events(first)).Should(told("Warning MIGFailed", broken))
		Eventually(s.Events(second)).Should(told("Normal MIGWaiting", broken))
		Expect(node(first)()).To(HaveField("Spec.Unschedulable", true))
		Expect(node(second)()).To(inService(old))

		By("going on with a mended layout after a restart, as far as the budget allows")
		start(wanted)
		slice("gpu", mended)
		Eventually(node(first)).Should(inService(mended))
		Eventually(s.Events(second)).Should(told("Warning MIGDrainBlocked", "default/inference-", "budget inference"))
		Expect(node(second)()).To(having(old))

		addInference(first)
		Eventually(node(second)).Should(And(inService(mended), HaveField("Annotations", Not(HaveKey("vcd.gardener.cloud/mig-change")))))
		Expect(serving()).To(ConsistOf(first))
	})
})
