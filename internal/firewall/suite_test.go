package firewall_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestFirewall(t *testing.T) { virtual.RunSpecs(t, "Firewall") }
