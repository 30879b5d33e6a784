package metadata_test

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/metadata"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestMetadata(t *testing.T) { virtual.RunSpecs(t, "Metadata") }

func updateOf(domain, key, value string) (update metadata.Update) {
	GinkgoHelper()
	Expect(xml.Unmarshal(fmt.Appendf(nil, `<Metadata><MetadataEntry><Domain>%s</Domain><Key>%s</Key><TypedValue type=%q><Value>%s</Value></TypedValue></MetadataEntry></Metadata>`,
		domain, key, metadata.StringValue, value), &update)).To(Succeed())
	return update
}

var _ = Describe("A merge", func() {
	It("keeps the other entries, and leaves the old map as it was", func() {
		old := metadata.Map{"kept": {Type: metadata.StringValue, Value: "1"}}
		Expect(old.Merged(updateOf("", "new", "2"), "id")).To(And(HaveKey("kept"), HaveKeyWithValue("new", HaveField("Value", "2"))))
		Expect(old).To(HaveLen(1))
	})

	DescribeTable("is refused",
		func(domain, key, value string, status int) {
			_, refused := metadata.Map{}.Merged(updateOf(domain, key, value), "id")
			Expect(refused).To(HaveField("Status", status))
		},
		Entry("in the provider's domain", "SYSTEM", "key", "", http.StatusForbidden),
		Entry("for a long key", "", strings.Repeat("k", 257), "", http.StatusBadRequest),
		Entry("beyond the total size", "", "key", strings.Repeat("v", 128<<10), http.StatusBadRequest),
	)
})
