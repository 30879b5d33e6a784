package connect_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestConnect(t *testing.T) { virtual.RunSpecs(t, "Connect") }
