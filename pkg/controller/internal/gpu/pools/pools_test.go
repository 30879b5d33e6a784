package pools

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestPools(t *testing.T) { virtual.RunSpecs(t, "GPU pools") }

var _ = DescribeTable("The MIG strategy",
	func(want MIGStrategy, configs ...string) { Expect(strategyFor(configs)).To(Equal(want)) },
	Entry(nil, migSingle),
	Entry(nil, migSingle, "", "all-disabled"),
	Entry(nil, migSingle, "", "all-1g.10gb", "all-3g.40gb", "all-1g.10gb.me"),
	Entry(nil, migMixed, "all-1g.10gb", "all-balanced"),
	Entry(nil, migMixed, "custom", "all-1g.10gb"),
)
