package api_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = Describe("An annotation on a Machine or Node", func() {
	DescribeTable("is warned of if it has no effect",
		func(key, value, warning string) {
			Expect(api.AnnotationWarnings(map[string]string{key: value})).To(HaveExactElements(ContainSubstring(warning)))
		},
		Entry(nil, api.Prefix+"repiar", "false", `did you mean "vcd.gardener.cloud/repair"`),
		Entry(nil, api.Prefix+"Repair", "false", `did you mean "vcd.gardener.cloud/repair"`),
		Entry(nil, api.AnnotationRepairs, "false", `did you mean "vcd.gardener.cloud/repair"`),
		Entry(nil, "vcd.gardner.cloud/repair", "false", `did you mean "vcd.gardener.cloud/repair"`),
		Entry(nil, api.AnnotationRepair, "flase", "instead of true or false"),
		Entry(nil, api.Prefix+"vm_gone", "true", `did you mean "vcd.gardener.cloud/vm-gone"`),
		Entry(nil, api.AnnotationVMGone, "ture", "only true counts"),
		Entry(nil, api.AnnotationPausedUntil, "2030-01-31T18:00:00Z", "only on a MachineClass"),
	)

	DescribeTable("is passed if it is right, or somebody else's",
		func(key, value string) {
			Expect(api.AnnotationWarnings(map[string]string{key: value})).To(BeEmpty())
		},
		Entry(nil, api.AnnotationRepair, "no"),
		Entry(nil, api.AnnotationRepairs, `{"resets":1}`),
		Entry(nil, api.AnnotationVMGone, "True"),
		Entry(nil, "example.com/repair", "false"),
		Entry(nil, "node.gardener.cloud/role", "worker"),
	)
})
