package request_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/request"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestRequest(t *testing.T) { virtual.RunSpecs(t, "Request bodies") }

var _ = DescribeTable("The grammar",
	func(content, complaint string) {
		body := fmt.Appendf(nil, `<VmAffinityRule xmlns=%q>%s</VmAffinityRule>`, xmldoc.NSVCloud, content)
		refused := request.Check("VmAffinityRule", xmldoc.MediaType("vmaffinityrule"), body)
		if complaint == "" {
			Expect(refused).To(BeNil())
		} else {
			Expect(refused).To(And(HaveField("Violation", true), HaveField("Message", ContainSubstring(complaint))))
		}
	},
	Entry("lets optional elements be missing", `<Name/><Polarity/><VmReferences/>`, ""),
	Entry("lets a list repeat", `<Name/><Polarity/><VmReferences><VmReference href="a"/><VmReference href="b"/></VmReferences>`, ""),
	Entry("lets nothing else repeat", `<Name/><Polarity/><VmReferences/><VmReferences/>`, "VmReferences is out of order"),
	Entry("wants the schema's order", `<Polarity/><Name/><VmReferences/>`, "Name is missing or out of order"),
	Entry("wants required attributes at any depth", `<Name/><Polarity/><VmReferences><VmReference/></VmReferences>`, "href is missing"),
)
