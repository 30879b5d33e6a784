package controller

import (
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

func TestController(t *testing.T) {
	looptest.RunSpecs(t, "Controller")
}

var _ = DescribeTable("--controllers",
	func(value string, running []string) {
		options := NewOptions()
		Expect(options.flags.FlagSet("VCD provider").Set("controllers", value)).To(Succeed())

		loops := []string{"safety", "class", "vapp"}
		Expect(slices.DeleteFunc(loops, func(loop string) bool { return !options.enabled(loop) })).To(ConsistOf(running))
	},
	Entry("runs all for a star", "*", []string{"safety", "class", "vapp"}),
	Entry("runs only those named", "safety,vapp", []string{"safety", "vapp"}),
	Entry("leaves out an exclusion", "*,-class", []string{"safety", "vapp"}),
	Entry("takes exclusions alone to mean all the others", "-class,-vapp", []string{"safety"}),
	Entry("does not take an exclusion beside a name to mean more", "safety,-class", []string{"safety"}),
	Entry("lets an exclusion win", "class,-class", nil),
	Entry("runs none if it is empty", "", nil),
)
