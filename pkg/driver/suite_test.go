package driver_test

import (
	"runtime/debug"
	"testing"

	"github.com/onsi/gomega/format"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestDriver(t *testing.T) {
	// The fault matrix makes much garbage and keeps none of it.
	debug.SetGCPercent(1000)
	format.MaxLength = 1500
	virtual.RunSpecs(t, "Driver")
}
