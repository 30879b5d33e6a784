package clonequeue_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestCloneQueue(t *testing.T) {
	virtual.RunSpecs(t, "Clone queue")
}
