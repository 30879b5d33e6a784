package docs_test

import (
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/eventreasons"
)

var _ = Describe("The list of Events", func() {
	It("has a row for each reason in the code, and for no other", func() {
		reason := regexp.MustCompile("`([A-Z]\\w+)`")
		var listed []string
		for _, l := range readPage("docs/reference/events.md").prose {
			if row, isRow := strings.CutPrefix(l.text, "|"); isRow {
				firstCell, _, _ := strings.Cut(row, "|")
				for _, match := range reason.FindAllStringSubmatch(firstCell, -1) {
					listed = append(listed, match[1])
				}
			}
		}
		Expect(eventreasons.In(checkout)).To(ConsistOf(listed),
			"Give a new reason a row in the page. If a string is no reason, add it to notReasons in internal/testing/eventreasons.")
	})
})
