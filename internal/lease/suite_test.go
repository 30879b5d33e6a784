package lease_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestLease(t *testing.T) { virtual.RunSpecs(t, "Lease") }

type (
	world = drivertest.World
	spec  = drivertest.Spec
)

var it = drivertest.InWorld
