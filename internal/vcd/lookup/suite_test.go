package lookup_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestLookup(t *testing.T) {
	virtual.RunSpecs(t, "Lookup")
}
