package gpu_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/standin"
)

var _ = Describe("The start-up taint", func() {
	It("follows the settings and the operator, and is lifted wherever it could deadlock a pool", func() {
		s.GPUs.Withhold(standin.AllNodes)
		onlyOperator := func(operator chart, taint string) settings {
			return settings{stack: off, adapter: off, operator: operator, nodes: values{"taint": taint}}
		}
		unmonitored := chart{Values: values{"dcgmExporter": values{"serviceMonitor": values{"enabled": false}}}}

		By("never being set without an operator of ours")
		start(onlyOperator(off, "auto"))
		addGPUPool("gpu", 1)
		worker := awaitOnlyNode()
		awaitReconcile(worker)
		Expect(wasTainted(worker)).To(BeFalse())

		By("being taken off if a kubelet has registered with it")
		patchNode(worker, fmt.Sprintf(`{"spec": {"taints": [{"key": %q, "effect": "NoSchedule"}]}}`, startupTaint.Key))
		Eventually(node(worker)).ShouldNot(beTainted())

		By("being set on request")
		write(onlyOperator(off, "always"))
		Eventually(node(worker)).Should(beTainted())

		By("being lifted on request, even under our operator")
		write(onlyOperator(unmonitored, "never"))
		Eventually(metrics).Should(inState("current", charts.Operator))
		awaitReconcile(worker)
		Expect(node(worker)()).NotTo(beTainted())

		By("being set under our operator")
		write(onlyOperator(unmonitored, "auto"))
		Eventually(node(worker)).Should(beTainted())
	})

	It("spares the GPU Nodes that an earlier controller has left, even where it is always wanted", func() {
		installByHand(charts.Operator, "gpu-operator", "gpu-operator-1700000000")
		wanted := settings{stack: off, adapter: off, nodes: values{"taint": "always", "timeout": "1ms", "replace": true}}
		start(wanted, "--controllers=*,-gpu")
		addGPUPool("gpu", 2)
		machines := s.AwaitRunning(2)
		Eventually(s.Nodes).Should(HaveEach(offer(wholeGPU)))

		start(wanted)
		Eventually(metrics).Should(inState("foreign", charts.Operator))
		for _, machine := range machines {
			awaitReconcile(machine.Name)
			Expect(wasTainted(machine.Name)).To(BeFalse())
			Expect(s.Machine(machine.Name)()).To(HaveField("DeletionTimestamp", BeNil()))
		}
		Expect(metrics()).To(overdue(0))
		Expect(releases()).To(installedOnce("gpu-operator/gpu-operator-1700000000"))
	})
})
