package record_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestRecord(t *testing.T) { virtual.RunSpecs(t, "Record") }
