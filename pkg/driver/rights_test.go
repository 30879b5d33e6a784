package driver_test

import (
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// documentedRights returns those that the manual lists for every class.
func documentedRights() (rights []string) {
	GinkgoHelper()
	page, err := os.ReadFile("../../docs/rights.md")
	Expect(err).NotTo(HaveOccurred())
	_, section, _ := strings.Cut(string(page), "## Every class")
	section, _, _ = strings.Cut(section, "\n## ")
	for line := range strings.Lines(section) {
		if cells := strings.Split(line, "|"); len(cells) > 2 && strings.Contains(cells[1], ":") {
			rights = append(rights, strings.Split(strings.TrimSpace(cells[1]), "; ")...)
		}
	}
	return rights
}

var _ = Describe("The documented rights", func() {
	it("are enough to make and delete a Machine with a named disk", func(w *world) {
		w.KeepOnlyRights(append(documentedRights(), "vApp: Allow All Extra Config")...)
		Expect(w.finding("rights").Result).NotTo(Equal(driver.Fail))
		Expect(w.create("worker")).To(Succeed())
		w.AddDisk("data")
		Expect(w.AttachDisk("data", "worker")).To(Succeed())
		Expect(w.delete("worker")).To(Succeed())
		w.expectNothingLeft()
	})

	DescribeTable("are each named by the check when they are missing", func(right vcdsim.Right, result driver.Result, name string) {
		inWorld(vcdsim.Config{}, func(w *world) {
			w.set(spec{"sizingPolicy": vcdsim.SizingPolicy})
			w.Revoke(right)
			Expect(w.finding("rights")).To(says(result, name))
		})
	},
		Entry(nil, vcdsim.RightViewCatalogs, driver.Fail, "Catalog: View Private and Shared Catalogs"),
		Entry(nil, vcdsim.RightViewOrg, driver.Fail, "Organization: View"),
		Entry(nil, vcdsim.RightViewNetworks, driver.Fail, "Organization vDC Network: View Properties"),
		Entry(nil, vcdsim.RightViewPolicies, driver.Fail, "Organization vDC Compute Policy: View"),
		Entry(nil, vcdsim.RightViewDisks, driver.Warn, "Organization vDC Named Disk: View Properties"),
	)
})
