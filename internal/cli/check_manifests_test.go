package cli_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("check reads the text as it was typed", func() {
	DescribeTable("and warns where YAML changes its meaning",
		func(ctx context.Context, old, typed, pattern string) {
			o := checkEdited(ctx, old, typed)
			Expect(o.Status).To(BeZero(), o.Errors)
			Expect(o.Out).To(And(MatchRegexp(`WARN +manifest +line \d+: `+pattern), Not(ContainSubstring("hunter2"))))
		},
		Entry(nil, "vAppName: dev", "vAppName: 1.30", `providerSpec.vAppName of "vcd-small" is typed as 1.30, but YAML reads it as 1.3\n.*put it in quotes`),
		Entry(nil, "vAppName: dev", "vAppName: NO", `providerSpec.vAppName .* typed as NO, but YAML reads it as false`),
		Entry(nil, "disk: 50", "disk: 0100", `providerSpec.disk .* typed as 0100, but YAML reads it as 64`),
		Entry(nil, "disk: 50", "dataDisks: [{size: 010}]", `providerSpec.dataDisks.0.size .* is changed by YAML`),
		Entry(nil, "disk: 50", "metadata: {on: call}", `providerSpec.metadata.on .* is a key that YAML reads as true`),
		Entry(nil, "disk: 50", "vCPU: 2", `providerSpec.vCPU .* is given twice`),
		Entry(nil, "\n  password: change-me", "\n  password: !hunter2 again", `stringData.password of "vcd" begins with !`),
	)

	DescribeTable("and passes another spelling of the same value",
		func(ctx context.Context, typed string) {
			Expect(checkEdited(ctx, "disk: 50", typed).Out).To(ContainSubstring("vcd-small: pass"))
		},
		Entry(nil, "disk: 50.0"),
		Entry(nil, "isPrimary: yes"),
		Entry(nil, "antiAffinity: no"),
		Entry(nil, `catalogOrg: "0123"`),
		Entry(nil, "guest: {cloudConfig: {ssh_pwauth: no, write_files: [{path: /a, permissions: 0644}]}}"),
	)
})
