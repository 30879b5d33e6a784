package instance_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestInstance(t *testing.T) { virtual.RunSpecs(t, "Instance") }

type (
	world = drivertest.World
	spec  = drivertest.Spec
)

var it = drivertest.InWorld
