package spi

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Editing a section", func() {
	edit := sectionEdit{root: "Section", drop: "Old", add: []byte("<New/>")}

	It("keeps VCD's text but for the children that it drops and adds", func() {
		Expect(edit.applyTo([]byte(`<?xml version="1.0"?><o:Section xmlns:o="o" xmlns:n="n"> <n:Old k="1"/><Keep n:a='&lt;'><Old/></Keep><!-- c --><Old>x</Old></o:Section>`))).
			To(BeEquivalentTo(`<?xml version="1.0"?><o:Section xmlns:o="o" xmlns:n="n"> <Keep n:a='&lt;'><Old/></Keep><!-- c --><New/></o:Section>`))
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
