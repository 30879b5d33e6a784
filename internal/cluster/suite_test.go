package cluster_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestCluster(t *testing.T) { virtual.RunSpecs(t, "Cluster") }

type world = drivertest.World

var it = drivertest.InWorld
