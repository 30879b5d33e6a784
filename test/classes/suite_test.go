// Package classes_test shows, with the real binary in the sandbox, what a class can ask for beyond a plain VM.
package classes_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func TestClasses(t *testing.T) {
	shoot.RunJourneys(t, "Classes", Label("slow"))
}

// s serves all specs, since a sandbox takes seconds to start.
var s *shoot.Shoot

var _ = BeforeSuite(func() {
	s = shoot.Start(sandbox.Options{ControllerFlags: []string{"--inventory-period=500ms"}, Simulator: vcdsim.Config{Switches: vcdsim.Switches{ShowHosts: true}}})
})

// Registered first, this runs last: after a spec has cleared away what is not the controller's.
var _ = BeforeEach(func() { DeferCleanup(s.TearDown) })

func awaitEvent(name string, parts ...string) {
	GinkgoHelper()
	Eventually(s.Events(name)).Should(ContainElement(shoot.Containing(parts...)))
}
