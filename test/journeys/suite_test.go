// Package journeys_test follows a user's main paths, with the real binary in the sandbox.
package journeys_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

func TestJourneys(t *testing.T) {
	shoot.RunJourneys(t, "Journeys")
}

// s serves all specs, since a sandbox takes seconds to start.
var s *shoot.Shoot

var _ = BeforeSuite(func() { s = shoot.Start(sandbox.Options{}) })

var _ = AfterEach(func() { s.TearDown() })
