package safeyaml_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml"
)

func TestSafeYAML(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Safe YAML")
}

// nested returns YAML in which each level repeats the one before ten times.
func nested(first string, levels int) []byte {
	text := fmt.Appendf(nil, "l0: &l0 %s\n", first)
	for i := 1; i <= levels; i++ {
		text = fmt.Appendf(text, "l%d: &l%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*l%d,", i-1), 10))
	}
	return text
}

var _ = Describe("Aliases", func() {
	It("work as usual", func() {
		Expect(safeyaml.ToJSON([]byte("a: &a {x: 1}\nb: {<<: *a, z: *a}"))).To(MatchJSON(`{"a": {"x": 1}, "b": {"x": 1, "z": {"x": 1}}}`))
	})

	DescribeTable("are refused before they are expanded",
		func(text []byte) { Expect(safeyaml.Check(text)).To(MatchError(safeyaml.ErrExpansion)) },
		Entry("if they repeat a long text", nested(strings.Repeat("x", 100<<10), 2)),
		Entry("if they repeat an empty list more often than a number can hold", nested("[]", 30)),
		Entry("if they contain themselves", []byte("a: &a [*a]")),
	)

	It("share one limit among the documents of a budget", func() {
		var budget safeyaml.Budget
		text := nested(strings.Repeat("x", 3000), 3)
		Expect(budget.Check(text)).To(Succeed())
		Expect(budget.Check(text)).To(MatchError(safeyaml.ErrExpansion))
	})
})

var _ = DescribeTable("A mistake is named with its line, and without the text",
	func(line, cause string) {
		text := []byte("a: 1\nb:\n  c: 2\n" + line + "\n")
		explained := MatchError(And(HavePrefix("line 4: "), ContainSubstring(cause), Not(ContainSubstring("hunter2"))))
		Expect(safeyaml.ToJSON(text)).Error().To(explained)
		Expect(safeyaml.Parse(text)).Error().To(explained)
	},
	Entry(nil, "\tpassword: hunter2", "a tab is used as indentation"),
	Entry(nil, "```", "Markdown"),
	Entry(nil, "password:\u00a0hunter2", "no-break space"),
	Entry(nil, "  password: *hunter2", "begins with *"),
	Entry(nil, "  password: @hunter2", "in quotes"),
	Entry(nil, "  password: hunter2: x", "in quotes"),
	Entry(nil, " password: hunter2", "check the indentation"),
	Entry(nil, "  password: [hunter2", "close the bracket"),
	Entry(nil, `  password: "hunter2\d"`, "single quotes"),
	Entry(nil, "  password: hunter2\xe9 x", "not UTF-8"),
	Entry(nil, "  password: hunter2\x00", "control character"),
)
