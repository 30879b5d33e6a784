package driver_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/virtual"
)

func TestDriver(t *testing.T) {
	virtual.RunSpecs(t, "Driver")
}
