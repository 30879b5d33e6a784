package sandbox

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("The manager goes without a target cluster",
	func(want string, controllerFlags ...string) {
		flags := Options{ControllerFlags: controllerFlags}.managerFlags()
		Expect(flagValue(flags, "--target-kubeconfig")).To(Equal(want))
	},
	Entry("if the controller does", "none", "--v=2", "--target-kubeconfig=none"),
	Entry("however that is written", "none", "--target-kubeconfig", "none"),
	Entry("not if a later flag takes that back", "", "--target-kubeconfig=none", "--target-kubeconfig=other"),
	Entry("not by default", ""),
)
