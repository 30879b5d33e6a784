package rest_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestREST(t *testing.T) {
	virtual.RunSpecs(t, "REST client")
}
