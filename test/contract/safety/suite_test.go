// Package safety_test shows, with the real binary in the sandbox, that outages,
// sweeps, restarts and edits neither lose nor double a VM.
package safety_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

func TestSafety(t *testing.T) {
	shoot.RunJourneys(t, "Safety", Label("slow"))
}

// s serves all specs, since a sandbox takes seconds to start.
var s *shoot.Shoot

var _ = BeforeSuite(func() {
	s = shoot.Start(sandbox.Options{ManagerFlags: []string{"--machine-safety-overshooting-period=1s"}})
})

// Registered first, this runs last: after a spec has cleared away what is not the controller's.
var _ = BeforeEach(func() { DeferCleanup(s.TearDown) })
