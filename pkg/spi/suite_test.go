package spi_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestSPI(t *testing.T) {
	virtual.RunSpecs(t, "SPI")
}
