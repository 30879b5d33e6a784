package owner_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestOwner(t *testing.T) { virtual.RunSpecs(t, "Owner") }
