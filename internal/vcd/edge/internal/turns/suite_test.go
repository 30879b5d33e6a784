package turns_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestQueue(t *testing.T) { virtual.RunSpecs(t, "Queue") }
