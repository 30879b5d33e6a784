package cli_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("check", func() {
	DescribeTable("fails what cannot give a node, and names the object",
		func(ctx context.Context, old, typed, message string) {
			Expect(checkEdited(ctx, old, typed)).To(And(HaveField("Status", 1), HaveField("Out", ContainSubstring(message))))
		},
		Entry(nil, "name: workers", "name: workers.eu", `MachineDeployment "workers.eu" gives its Machines names that cannot be host names`),
		Entry(nil, "name: workers # MCM", "name: worker # MCM", `MachineDeployment "workers" has the selector name=workers, which misses`),
		Entry(nil, "  selector:\n    matchLabels:\n      name: workers\n", "", `MachineDeployment "workers" has no selector`),
		Entry(nil, "type: RollingUpdate", "type: rollingUpdate", `MachineDeployment "workers" is not valid: spec.strategy.type`),
		Entry(nil, "pool: workers", "pool: my workers", `MachineDeployment "workers" is not valid: spec.template.spec.nodeTemplate.metadata.labels`),
		Entry(nil, "vcd-small", "VCD_Small", `would refuse the name "VCD_Small"`),
		Entry(nil, "single-machine", "m1", `Machine "m1" has a name that cannot be`),
		Entry(nil, "single-machine", "node.example.com", `Machine "node.example.com" has a name that cannot be`),
		Entry(nil, "spec:\n  class:\n    kind: MachineClass\n", "spec:\n  class:\n", `Machine "single-machine" is not valid: spec.class.kind`),
		Entry(nil, "spec:\n  class:", "spec:\n  drainTimout: 1m\n  class:", `"single-machine" has an unknown field "spec.drainTimout"`),
		Entry(nil, "spec:\n  class:", "spec:\n  klass:", `Machine "single-machine" names the class ""`),
	)

	It("warns of a misspelt annotation on a Machine, and in a pool's node template", func(ctx context.Context) {
		const misspelt = "annotations: {vcd.gardener.cloud/repiar: 'false'}"
		Expect(checkEdited(ctx, "name: single-machine", "name: single-machine\n  "+misspelt, "      nodeTemplate:\n        metadata:\n", "      nodeTemplate:\n        metadata:\n          "+misspelt+"\n").Out).To(And(
			MatchRegexp(`WARN +machines +Machine "single-machine": annotation "vcd.gardener.cloud/repiar" is ignored`),
			MatchRegexp(`WARN +pools +MachineDeployment "workers": annotation "vcd.gardener.cloud/repiar" is ignored`)))
	})

	It("passes a Machine whose name is generated", func(ctx context.Context) {
		Expect(checkEdited(ctx, "name: single-machine", "generateName: m-").Out).To(ContainSubstring("vcd-small: pass"))
	})

	It("warns of a second pool whose class is in none of the files, unless it is asked about one class", func(ctx context.Context) {
		files := samples(allSamples) + samples([]string{"machine-deployment"}, "name: workers", "name: second", "vcd-small", "vcd-smal")
		Expect(run(ctx, strings.NewReader(files), "check", "--offline", "-f", "-").Out).To(MatchRegexp(`WARN +pools +MachineDeployment "second" names the class "vcd-smal"`))
		Expect(run(ctx, strings.NewReader(files), "check", "--offline", "-f", "-", "-o", "json").Out).To(HavePrefix("{\n  \"result\": \"warn\""))
		Expect(run(ctx, strings.NewReader(files), "check", "--offline", "-f", "-", "vcd-small").Out).NotTo(ContainSubstring("second"))
	})
})

var _ = Describe("An offline check", func() {
	It("warns of an incomplete nodeTemplate, as the controller does", func(ctx context.Context) {
		Expect(checkEdited(ctx).Out).NotTo(ContainSubstring("nodeTemplate"))
		Expect(checkEdited(ctx, "instanceType: vcd-small", "").Out).To(MatchRegexp(`WARN +nodeTemplate .* without nodeTemplate.instanceType`))
	})

	It("says nothing of room, which it does not check", func(ctx context.Context) {
		class := samples([]string{"machine-class"}, "name: vcd-small", "name: unused")
		result := run(ctx, strings.NewReader(class+samples([]string{"machine-deployment"})), "check", "--offline", "-f", "-")
		Expect(result.Out).To(And(ContainSubstring("no MachineDeployment names the class"), Not(ContainSubstring("room"))))
	})
})
