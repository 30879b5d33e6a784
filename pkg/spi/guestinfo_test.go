package spi

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/xmledit"
)

var _ = Describe("Editing the product sections", func() {
	It("sets OVF properties in the section that has no class, and keeps all others", func() {
		edit := xmledit.Section{Root: "List", Edit: withProperties(map[string]string{"a": "1"})}
		const other = `<o:ProductSection o:class="vami"><o:Property o:key="a"/></o:ProductSection>`
		Expect(edit.ApplyTo([]byte(`<List>` + other + `<o:ProductSection><o:Property o:key="a"/><o:Property o:key="b"/></o:ProductSection></List>`))).
			To(MatchRegexp(`^<List>` + other + `<o:ProductSection><o:Property o:key="b"/><ovf:Property [^>]*ovf:key="a".*</o:ProductSection></List>$`))
		Expect(edit.ApplyTo([]byte(`<List>` + other + `</List>`))).
			To(MatchRegexp(`^<List>` + other + `<ovf:ProductSection .*ovf:key="a".*</ovf:ProductSection></List>$`))
	})
})
