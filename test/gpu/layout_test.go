package gpu_test

import (
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = Describe("A changed layout", func() {
	having := func(layout string) OmegaMatcher { return HaveField("Labels", HaveKeyWithValue(migConfig, layout)) }
	inService := func(layout string) OmegaMatcher {
		return And(having(layout), offer(wholeGPU), HaveField("Labels", HaveKeyWithValue(migState, "success")), HaveField("Spec.Unschedulable", false))
	}

	It("reaches one drained Node at a time, and stops at a failure", func() {
		defer removeInference()
		const old, broken, mended = "all-1g.5gb", "all-2g.10gb", "all-3g.20gb"
		wanted := settings{nodes: values{"migRetries": 0}}
		start(wanted, reportAtOnce)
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
		awaitWait(first, waiting.MIGLayout, broken, `reports "failed"`)
		awaitWait(second, waiting.MIGLayout, "Node "+first+" has the turn")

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

	It("gives a Node back to its pods when the drain runs out of time, and tries again", func() {
		const old, changed = "all-1g.5gb", "all-2g.10gb"
		start(settings{}, reportAtOnce)
		addGPUClass("gpu")
		s.AddPool("gpu", "gpu", 1, slicedAs(old), func(pool *v1alpha1.MachineDeployment) {
			pool.Spec.Template.Spec.MachineConfiguration = &v1alpha1.MachineConfiguration{MachineDrainTimeout: &metav1.Duration{Duration: time.Second}}
		})
		name := s.AwaitRunning(1)[0].Name
		Eventually(node(name)).Should(And(inService(old), HaveField("Annotations", HaveKey(api.AnnotationGPUSeen))))
		s.AddPod(ctx, "only", name)
		s.KeepOnePod(ctx)

		slice("gpu", changed)
		Eventually(s.Events(name)).Should(told("Warning MIGPostponed", "default/only"))
		Eventually(node(name)).Should(inService(old))
		Expect(awaitWait(name, waiting.MIGLayout, "default/only", "budget keep-one").Deadline).NotTo(BeZero())
		Expect(serving()).To(ConsistOf(name))

		Expect(s.Target.CoreV1().Pods("default").Delete(ctx, "only", *metav1.NewDeleteOptions(0))).To(Succeed())
		Eventually(node(name)).Should(inService(changed))
		Eventually(metrics).ShouldNot(ContainSubstring("mcm_vcd_waiting_machines"))
	})
})
