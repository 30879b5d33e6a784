//go:build bench

package bench_test

import (
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/state"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

var _ = It("times repairs, with default flags and VCD's tasks in real time", Label("process"), func() {
	s := shoot.Start(sandbox.Options{Speed: 1})
	s.AddClass("small", nil)
	s.AddPool("pool", "small", 1)
	name := s.AwaitRunning(1)[0].Name

	awaitNotReady := func() time.Time {
		Eventually(func() bool {
			return slices.ContainsFunc(s.Nodes(), func(node corev1.Node) bool {
				return node.Name == name && state.NodeReadiness(&node) == corev1.ConditionTrue
			})
		}).Should(BeFalse())
		return time.Now()
	}

	Expect(s.VCD.PowerOff(name)).To(Succeed())
	down := awaitNotReady()
	Eventually(func() string { return s.VM(name).Status }).Should(Equal("POWERED_ON"))
	poweredOn := time.Since(down)
	s.AwaitRunning(1, HaveField("Name", name))

	Expect(s.VCD.Vanish(name)).To(Succeed())
	down = awaitNotReady()
	alive := Or(shoot.InPhase(v1alpha1.MachineRunning), shoot.InPhase(v1alpha1.MachineUnknown))
	Eventually(s.AllMachines).ShouldNot(ContainElement(And(HaveField("Name", name), alive)))
	failed := time.Since(down)

	row{work: "Node NotReady until its powered-off VM is on", ours: seconds(poweredOn)}.print()
	row{work: "Node NotReady until its vanished VM's Machine has failed", ours: seconds(failed)}.print()
})
