package spi

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Editing a section", func() {
	edit := sectionEdit{root: "Section", edit: replacing(func(c child) bool { return c.Name.Local == "Old" }, []byte("<New/>"))}

	It("keeps VCD's text but for the children that it drops and adds", func() {
		Expect(edit.applyTo([]byte(`<?xml version="1.0"?><o:Section xmlns:o="o" xmlns:n="n"> <n:Old k="1"/><Keep n:a='&lt;'><Old/></Keep><!-- c --><Old>x</Old></o:Section>`))).
			To(BeEquivalentTo(`<?xml version="1.0"?><o:Section xmlns:o="o" xmlns:n="n"> <Keep n:a='&lt;'><Old/></Keep><!-- c --><New/></o:Section>`))
	})

	It("opens an empty one", func() {
		Expect(edit.applyTo([]byte(`<o:Section xmlns:o="o"/>`))).To(BeEquivalentTo(`<o:Section xmlns:o="o"><New/></o:Section>`))
	})

	It("sets OVF properties in the section that has no class, and keeps all others", func() {
		edit := sectionEdit{root: "List", edit: withProperties(map[string]string{"a": "1"})}
		const other = `<o:ProductSection o:class="vami"><o:Property o:key="a"/></o:ProductSection>`
		Expect(edit.applyTo([]byte(`<List>` + other + `<o:ProductSection><o:Property o:key="a"/><o:Property o:key="b"/></o:ProductSection></List>`))).
			To(MatchRegexp(`^<List>` + other + `<o:ProductSection><o:Property o:key="b"/><ovf:Property [^>]*ovf:key="a".*</o:ProductSection></List>$`))
		Expect(edit.applyTo([]byte(`<List>` + other + `</List>`))).
			To(MatchRegexp(`^<List>` + other + `<ovf:ProductSection .*ovf:key="a".*</ovf:ProductSection></List>$`))
	})

	DescribeTable("refuses what is not the whole section",
		func(reply string) {
			Expect(edit.applyTo([]byte(reply))).Error().To(MatchError(ErrUnavailable))
		},
		Entry("a page", "<html>down</html>"),
		Entry("half of it", "<Section><Keep>"),
		Entry("nothing", ""),
	)
})
