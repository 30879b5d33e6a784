// Package machines_test shows, with the real binary in the sandbox, that Machines
// and their Nodes behave as Gardener expects of any provider.
package machines_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

func TestMachines(t *testing.T) {
	shoot.RunJourneys(t, "Machines", Label("slow"))
}

// s serves all specs, since a sandbox takes seconds to start.
var s *shoot.Shoot

var _ = BeforeSuite(func() {
	s = shoot.Start(sandbox.Options{})
})

// Registered first, this runs last: after a spec has cleared away what is not the controller's.
var _ = BeforeEach(func() { DeferCleanup(s.TearDown) })
