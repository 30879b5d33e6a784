package edge_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestEdge(t *testing.T) { virtual.RunSpecs(t, "Edge gateways") }
