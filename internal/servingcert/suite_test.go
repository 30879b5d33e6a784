package servingcert_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestServingCert(t *testing.T) {
	virtual.RunSpecs(t, "Serving certificates")
}
