package api_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestAPI(t *testing.T) {
	virtual.RunSpecs(t, "API")
}
