// Package repair_test shows, with the real binary in the sandbox, when a node is
// repaired, when it is replaced, and when it is left alone.
package repair_test

import (
	"testing"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

func TestRepair(t *testing.T) {
	shoot.RunJourneys(t, "Repair", Label("slow"))
}

// s serves all specs, since a sandbox takes seconds to start.
var s *shoot.Shoot

var _ = BeforeSuite(func() {
	s = shoot.Start(sandbox.Options{ControllerFlags: lookOften})
})

var lookOften = []string{"--inventory-period=1s", "--machine-safety-apiserver-statuscheck-period=1s", "--machine-safety-apiserver-statuscheck-timeout=1s"}

// Registered first, this runs last: after a spec has cleared away what is not the controller's.
var _ = BeforeEach(func() { DeferCleanup(s.TearDown) })

var (
	oneQuickReset = shoot.Spec{"repair": shoot.Spec{"resetAfter": "1s", "attempts": 1}}
	noRepair      = shoot.Spec{"repair": false}
)

// runningPool adds a class and a pool, and returns the names of its Machines once they run.
func runningPool(size int32, spec shoot.Spec) []string {
	GinkgoHelper()
	s.AddClass("small", spec)
	s.AddPool("pool", "small", size)
	s.AwaitRunning(int(size))
	return s.MachineNames()
}

func awaitEvent(name string, parts ...string) {
	GinkgoHelper()
	Eventually(s.Events(name)).Should(ContainElement(shoot.Containing(parts...)))
}

func awaitPhase(name string, phase v1alpha1.MachinePhase) {
	GinkgoHelper()
	Eventually(s.Machine(name)).Should(shoot.InPhase(phase))
}

func awaitReplacementOf(name string) {
	GinkgoHelper()
	s.AwaitRunning(1, HaveField("Name", Not(Equal(name))))
}

func metrics() (string, error) { return s.Get(s.Controller.URL() + "/metrics")() }
