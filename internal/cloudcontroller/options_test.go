package cloudcontroller

import (
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
)

func TestCloudController(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Cloud controller")
}

func merged(groups ...cliflag.NamedFlagSets) *pflag.FlagSet {
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	for _, group := range groups {
		for _, section := range group.FlagSets {
			flags.AddFlagSet(section)
		}
	}
	return flags
}

var _ = Describe("The flags", func() {
	var (
		options      *Options
		common, rest cliflag.NamedFlagSets
	)
	BeforeEach(func() {
		var err error
		options, err = NewOptions()
		Expect(err).NotTo(HaveOccurred())
		common, rest = options.Flags()
	})

	It("of --help each have a row in the reference, with their default", func() {
		page, err := os.ReadFile("../../docs/reference/cloud-controller.md")
		Expect(err).NotTo(HaveOccurred())
		var listed, wanted []string
		for _, row := range regexp.MustCompile("(?m)^\\| `(--[\\w-]+)` \\| `?([^`|]+)`? \\|").FindAllStringSubmatch(string(page), -1) {
			listed = append(listed, row[1]+"="+strings.TrimPrefix(row[2], "–"))
		}
		merged(common).VisitAll(func(flag *pflag.Flag) { wanted = append(wanted, "--"+flag.Name+"="+strings.Trim(flag.DefValue, "[]")) })
		Expect(listed).To(ConsistOf(wanted))
		Expect(commonFlags).To(HaveEach(WithTransform(merged(common).Lookup, Not(BeNil()))))
	})

	It("include those of VMware's Deployment", func() {
		Expect(merged(common, rest).Parse([]string{"--cloud-provider=vmware-cloud-director", "--cloud-config=theirs.yaml", "--allow-untagged-cloud=true"})).To(Succeed())
		Expect(options.validate()).To(Succeed())
		Expect(options.files.Config).To(Equal("theirs.yaml"))
	})

	DescribeTable("are refused by name", func(arg string) {
		Expect(merged(common, rest).Parse([]string{arg})).To(Succeed())
		name, _, _ := strings.Cut(arg, "=")
		Expect(options.validate()).To(MatchError(ContainSubstring(name)))
	}, Entry(nil, "--cloud-provider=aws"), Entry(nil, "--vcd-max-in-flight=0"), Entry(nil, "--node-monitor-period=0"), Entry(nil, "--concurrent-service-syncs=0"))
})
