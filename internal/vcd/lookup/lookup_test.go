package lookup_test

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

func id(n int) string { return fmt.Sprintf("00000000-0000-0000-0000-%012d", n) }

// named returns candidates whose IDs are id(0), id(1) and so on.
func named(names ...string) (candidates []lookup.Reference) {
	for i, name := range names {
		candidates = append(candidates, lookup.Reference{Name: name, HREF: "https://vcd.test/api/network/" + id(i)})
	}
	return candidates
}

var _ = Describe("Picking a candidate", func() {
	DescribeTable("finds the one that is meant",
		func(name string, candidates []lookup.Reference, want int) {
			Expect(lookup.Pick("network", name, candidates)).To(HaveField("ID()", id(want)))
		},
		Entry("by its exact name first", "nodes", named("Nodes", "nodes ", "nodes"), 2),
		Entry("in other letter case next", "nodes", named("nodes ", "Nodes"), 1),
		Entry("with white space around it last", "nodes", named("storage", " Nodes "), 1),
		Entry("by its ID", id(1), named("a", "a"), 1),
		Entry("by its URN", "urn:vcloud:network:"+id(1), named("a", "b"), 1),
		Entry("by a name that looks like another's ID", id(0), named("a", id(0)), 1),
	)

	DescribeTable("refuses, and says what could be meant",
		func(name string, candidates []lookup.Reference, message string) {
			Expect(lookup.Pick("network", name, candidates)).Error().To(And(MatchError(rest.ErrInvalid), MatchError(message)))
		},
		Entry("an unknown name", "c", named("b ", "a"), `there is no network "c"; the choices are "a", "b "`),
		Entry("any name if there is no candidate", "c", named(), `there is no network "c", nor any other that this user can see`),
		Entry("a name that two have", "a", named("a", "b", "a"),
			`network "a" is ambiguous, so give the ID of one of "a" (`+id(0)+`), "a" (`+id(2)+`)`),
	)

	It("leaves the candidates as they are, since callers share them", func() {
		candidates := named("b", "a", "a")
		Expect(lookup.Pick("network", "a", candidates)).Error().To(HaveOccurred())
		Expect(candidates).To(Equal(named("b", "a", "a")))
	})

	It("lists a limited number of choices", func() {
		Expect(lookup.List(named(slices.Repeat([]string{"a"}, 25)...))).To(Equal(strings.Repeat(`"a", `, 20) + "and 5 more"))
	})
})
