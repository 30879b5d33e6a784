package orphan_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestOrphan(t *testing.T) { virtual.RunSpecs(t, "Orphan") }

type (
	world = drivertest.World
	spec  = drivertest.Spec
)

var it = drivertest.InWorld
