package join_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestJoin(t *testing.T) {
	virtual.RunSpecs(t, "Join")
}
