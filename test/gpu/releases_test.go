package gpu_test

import (
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

// crashAt kills the controller while a hook holds a release in a state, and then lets hooks end.
func crashAt(release, state string, resume func()) {
	GinkgoHelper()
	Eventually(releases).Should(HaveKeyWithValue(release, state))
	doomed := s.Controller.Current()
	Expect(doomed.Signal(syscall.SIGKILL)).To(Succeed())
	Eventually(doomed.Exited()).Should(BeClosed())
	resume()
}

func holdHooks() (resume func()) {
	resume = s.Hooks.Hold()
	DeferCleanup(resume)
	return resume
}

var _ = Describe("Our releases", Ordered, func() {
	hooked := values{"hold": true}
	next := chart{Version: charts.NextVersion}

	It("recover from kill -9 in mid-install, which a Machine does not wait for", func() {
		forgetCRDs()
		resume := holdHooks()
		start(settings{stack: chart{Values: hooked}})
		addGPUPool("gpu", 1)
		worker := awaitOnlyNode()
		Eventually(node(worker)).Should(beTainted(), "the operator is about to be installed")

		crashAt(stack, "1 pending-install", resume)
		Eventually(releases).Should(Equal(map[string]string{stack: "2 deployed", operator: "1 deployed", adapter: "1 deployed"}))
		Eventually(node(worker)).Should(offer(wholeGPU))
	})

	It("are upgraded with their CRDs, even across kill -9", func() {
		resume := holdHooks()
		write(settings{stack: next, operator: chart{Version: charts.NextVersion, Values: hooked}})

		crashAt(operator, "2 pending-upgrade", resume)
		Eventually(releases).Should(Equal(map[string]string{stack: "3 deployed", operator: "3 deployed", adapter: "1 deployed"}))
		// The earlier CRDs have neither field.
		Expect(policy("defaultRuntime")()).To(Equal("containerd"))
		Expect(objects.Resource(serviceMonitors).Namespace("prometheus").Get(ctx, charts.Stack+"-prometheus", metav1.GetOptions{})).To(
			HaveField("Object", HaveKeyWithValue("spec", HaveKey("sampleLimit"))))
	})

	It("recover from an upgrade that the API server has refused", func() {
		write(settings{stack: next, operator: next, adapter: chart{Values: values{"tolerations": []any{values{"operator": "Perhaps"}}}}})
		Eventually(s.Events("gpu")).Should(told("Warning ChartFailed", charts.Adapter, "tolerations"))
		Eventually(releases).Should(HaveKeyWithValue(adapter, HaveSuffix("failed")))
		Expect(metrics()).To(And(inState("failed", charts.Adapter), inState("current", charts.Stack, charts.Operator)))

		write(settings{stack: next, operator: next})
		awaitCurrent()
		Expect(releases()).To(HaveKeyWithValue(adapter, HaveSuffix("deployed")))
	})
})

var _ = Describe("A repository that is down", func() {
	It("delays no Machine and leaves no taint, is reported, and is tried again with back-off", func() {
		s.Charts.SetDown(true)
		DeferCleanup(s.Charts.SetDown, false)
		start(settings{})
		log := s.LogFromNow("controller")
		addGPUPool("gpu", 1)

		worker := awaitOnlyNode()
		Eventually(s.Events("gpu")).Should(told("Warning ChartFailed", charts.Operator, "503"))
		Eventually(metrics).Should(And(inState("failed", charts.Stack, charts.Operator), inState("waiting", charts.Adapter)))
		Eventually(log).Should(MatchRegexp(`key="releases" retries=1`))
		awaitReconcile(worker)
		Expect(node(worker)()).NotTo(beTainted())

		s.Charts.SetDown(false)
		Eventually(node(worker)).Should(offer(wholeGPU))
		awaitCurrent()
	})
})

var _ = Describe("Somebody else's releases", Ordered, func() {
	const theirOperator, theirStack = "gpu-operator/gpu-operator-1700000000", "observability/monitoring"
	var worker string

	It("are left alone and named, and get no twin", func() {
		installByHand(charts.Stack, "observability", "monitoring")
		installByHand(charts.Operator, "gpu-operator", "gpu-operator-1700000000")
		theirs := records()
		start(settings{uninstallAfter: "0s"})
		addGPUClass("gpu")

		Eventually(metrics).Should(And(inState("foreign", charts.Stack, charts.Operator), inState("current", charts.Adapter)))
		Eventually(s.Events("gpu")).Should(And(told("ChartForeign", theirOperator), told("ChartForeign", theirStack)))
		Expect(releases()).To(installedOnce(theirOperator, theirStack, adapter))
		Expect(records()).To(ContainElements(theirs))
		Expect(adapterArgs("prometheus")).To(ContainElement(ContainSubstring("prometheus-operated.observability.svc")))
	})

	It("need not tolerate the taint, so no Node gets it", func() {
		s.AddPool("gpu", "gpu", 1)
		worker = awaitOnlyNode()
		Eventually(s.Events(worker)).Should(told("GPUReady"))
		Expect(wasTainted(worker)).To(BeFalse())
	})

	It("stay when ours are removed, which a pool at zero does not bring about", func() {
		before := records()
		s.Scale("gpu", 0)
		s.AwaitRunning(0)
		start(settings{uninstallAfter: "0s"})
		Eventually(metrics).Should(inState("current", charts.Adapter))
		Expect(records()).To(ConsistOf(before))

		log := s.LogFromNow("controller")
		s.Run("delete", "machinedeployment", "gpu")
		deleteClass("gpu")
		Eventually(log).Should(shoot.Containing("Uninstalled a chart", charts.Adapter))

		addGPUClass("next")
		Eventually(s.Events("next")).Should(told("ChartDeployed", adapter))
		Expect(releases()).To(installedOnce(theirOperator, theirStack, adapter))
	})
})

var _ = Describe("Removal after the last GPU pool", func() {
	It("waits as long as the settings say, and then takes all but the CRDs", func() {
		start(settings{uninstallAfter: "1h"})
		addGPUClass("first")
		awaitCurrent()
		before := records()
		deleteClass("first")
		Eventually(metrics).ShouldNot(ContainSubstring("mcm_vcd_gpu_release{"))
		addGPUClass("second")
		awaitCurrent()
		Expect(records()).To(ConsistOf(before))

		deleteClass("second")
		write(settings{uninstallAfter: "100ms"})
		Eventually(releases).Should(BeEmpty())
		for _, kind := range chartKinds {
			Expect(chartObjects(kind)).To(BeEmpty())
		}
		Expect(must(objects.Resource(crds).List(ctx, metav1.ListOptions{})).Items).To(HaveLen(2))
	})
})
