package standby_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestStandby(t *testing.T) { virtual.RunSpecs(t, "Standby") }

type (
	world = drivertest.World
	spec  = drivertest.Spec
)
