package externalip_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestExternalIP(t *testing.T) { virtual.RunSpecs(t, "External addresses") }
