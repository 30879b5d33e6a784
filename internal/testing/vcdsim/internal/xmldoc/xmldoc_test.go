package xmldoc_test

import (
	"encoding/xml"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestXMLDoc(t *testing.T) { virtual.RunSpecs(t, "XML replies") }

var _ = Describe("A document", func() {
	It("escapes its text, and leaves out what is empty", func() {
		root := xmldoc.New("Vm", "name", `a"b`, "id", "").Add(
			xmldoc.Leaf("Description", ""), xmldoc.New("Tasks").UnlessEmpty(), xmldoc.Leaf("ovf:Info", "1 < 2"))
		Expect(string(root.Document())).To(Equal(xml.Header + "<Vm name=\"a&#34;b\">\n    <ovf:Info>1 &lt; 2</ovf:Info>\n</Vm>\n"))
	})

	It("gives times in UTC, and none for the zero time", func() {
		Expect(xmldoc.Timestamp(time.Date(2026, 1, 2, 13, 0, 0, 0, time.FixedZone("", 3600)))).To(Equal("2026-01-02T12:00:00.000Z"))
		Expect(xmldoc.Timestamp(time.Time{})).To(BeEmpty())
	})
})
