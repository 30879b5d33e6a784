package vapplock_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestVAppLock(t *testing.T) {
	virtual.RunSpecs(t, "vApp lock")
}
