package readcache_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestReadCache(t *testing.T) {
	virtual.RunSpecs(t, "Read cache")
}
