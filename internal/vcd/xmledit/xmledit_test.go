package xmledit

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

var _ = Describe("Editing a section", func() {
	edit := Section{Root: "Section", Edit: Replacing(func(c Child) bool { return c.Name.Local == "Old" }, []byte("<New/>"))}

	It("keeps VCD's text but for the children that it drops and adds", func() {
		Expect(edit.ApplyTo([]byte(`<?xml version="1.0"?><o:Section xmlns:o="o" xmlns:n="n"> <n:Old k="1"/><Keep n:a='&lt;'><Old/></Keep><!-- c --><Old>x</Old></o:Section>`))).
			To(BeEquivalentTo(`<?xml version="1.0"?><o:Section xmlns:o="o" xmlns:n="n"> <Keep n:a='&lt;'><Old/></Keep><!-- c --><New/></o:Section>`))
	})

	It("opens an empty one", func() {
		Expect(edit.ApplyTo([]byte(`<o:Section xmlns:o="o"/>`))).To(BeEquivalentTo(`<o:Section xmlns:o="o"><New/></o:Section>`))
	})

	DescribeTable("refuses what is not the whole section",
		func(reply string) {
			Expect(edit.ApplyTo([]byte(reply))).Error().To(MatchError(rest.ErrUnavailable))
		},
		Entry("a page", "<html>down</html>"),
		Entry("half of it", "<Section><Keep>"),
		Entry("nothing", ""),
	)
})
