package gpu_test

import (
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/standin"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

func overdue(nodes int) OmegaMatcher {
	return ContainSubstring("mcm_vcd_gpu_nodes_overdue %d\n", nodes)
}

// survivors returns the Machines that are not being deleted.
func survivors() (names []string) {
	for _, machine := range s.AllMachines() {
		if machine.DeletionTimestamp == nil {
			names = append(names, machine.Name)
		}
	}
	return names
}

// awaitVerdicts returns that many Machines once all are Running and overdue, and have been looked at since.
func awaitVerdicts(count int) (names []string) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		names = survivors()
		g.Expect(names).To(HaveLen(count))
		for _, name := range names {
			g.Expect(s.Machine(name)()).To(shoot.InPhase(v1alpha1.MachineRunning))
			g.Expect(s.Events(name)()).To(told("Warning GPUOverdue"))
		}
	}).Should(Succeed())
	for _, name := range names {
		awaitReconcile(name)
	}
	return names
}

var _ = Describe("An overdue Node", func() {
	It("loses its taint for good once no other Node can run cluster DNS, and stays overdue", func() {
		s.GPUs.Withhold(standin.AllNodes)
		start(settings{})
		addGPUPool("gpu", 1)
		worker := awaitOnlyNode()
		Eventually(node(worker)).Should(beTainted())
		s.AddClass("plain", nil)
		s.AddPool("plain", "plain", 1)
		s.AwaitRunning(2)

		write(settings{nodes: values{"timeout": "1ms"}})
		Eventually(metrics).Should(overdue(1))
		awaitReconcile(worker)
		Expect(node(worker)()).To(beTainted())

		s.Scale("plain", 0)
		Eventually(node(worker)).ShouldNot(beTainted())
		awaitReconcile(worker)
		Expect(node(worker)()).NotTo(beTainted())
		Expect(metrics()).To(overdue(1))
	})
})

var _ = Describe("Nodes that get no GPU", Ordered, func() {
	// Machines are listed by name, so the two of the pool "gpu" come before the one of "kept".
	var first, latest []string
	replaced := func() []string {
		return strings.FieldsFunc(must(s.Pool("gpu")()).Annotations[api.AnnotationGPUReplaced], func(r rune) bool { return r == ',' })
	}

	It("are reported after the timeout, and by default nothing more", func() {
		s.GPUs.Withhold(standin.AllNodes)
		start(settings{nodes: values{"timeout": "1s"}})
		addGPUClass("gpu")
		awaitCurrent()
		s.AddPool("gpu", "gpu", 2)
		s.AddPool("kept", "gpu", 1)

		first = awaitVerdicts(3)
		Expect(metrics()).To(overdue(3))
		Expect(survivors()).To(Equal(first))
		Expect(s.Nodes()).To(ContainElement(Not(beTainted())), "cluster DNS needs a Node")
	})

	It("are replaced on request, one of a pool at a time", func() {
		s.Run("annotate", "machine", first[2], machineutils.PreserveMachineAnnotationKey+"="+machineutils.PreserveMachineAnnotationValueWhenFailed)
		s.HoldDeletes()
		write(settings{nodes: values{"timeout": "1s", "replace": true}})
		Eventually(s.Events("gpu")).Should(told("Warning GPUReplacing"))

		latest = awaitVerdicts(3)
		Expect(survivors()).To(Equal(latest))
		Expect(replaced()).To(ConsistOf(BeElementOf(first[:2])))
	})

	It("are replaced no more after two in a row", func() {
		s.VCD.ClearFaults()
		Eventually(replaced).Should(HaveLen(2))
		Eventually(s.MachineNames).ShouldNot(ContainElement(BeElementOf(replaced())))

		latest = awaitVerdicts(3)
		Expect(survivors()).To(Equal(latest))
		Expect(replaced()).To(HaveLen(2))
	})

	It("are replaced again once a Node of the pool has got its GPU", func() {
		lucky, unlucky := latest[0], latest[1]
		s.GPUs.Withhold(func(node string) bool { return slices.Contains(latest[1:], node) })
		Eventually(node(lucky)).Should(offer(wholeGPU))
		Eventually(survivors).Should(And(ContainElement(lucky), Not(ContainElement(unlucky))))
	})

	It("stay if they are preserved", func() {
		awaitReconcile(first[2])
		Expect(survivors()).To(ContainElement(first[2]))
		Eventually(metrics).Should(overdue(1))
	})
})
