package label

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestLabel(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Label")
}

var _ = DescribeTable("A name in VCD becomes a valid label value",
	func(name, pattern string) {
		Expect(Value(name)).To(MatchRegexp("^" + pattern + "$"))
		Expect(validation.IsValidLabelValue(Value(name))).To(BeEmpty())
	},
	Entry(nil, "esx-01.dc.example", `esx-01\.dc\.example`),
	Entry(nil, " Gold (SSD) ", "Gold-SSD"),
	Entry(nil, "Hà Nội", "H-N-i-[0-9a-f]{8}"),
	Entry(nil, "東京", "[0-9a-f]{8}"),
	Entry(nil, "*", "[0-9a-f]{8}"),
	Entry(nil, strings.Repeat("a", 64), "a{54}-[0-9a-f]{8}"),
	Entry(nil, "", ""),
)
