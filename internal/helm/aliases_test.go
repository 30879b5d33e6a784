package helm_test

import (
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	"helm.sh/helm/v3/pkg/chart"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
)

// nestedAliases stands for 10 MiB, which is past the limit and still harmless without one.
var nestedAliases = "a: &a " + strings.Repeat("x", 100<<10) + "\nb: &b [" + strings.Repeat("*a,", 10) + "]\nc: [" + strings.Repeat("*b,", 10) + "]\n"

var _ = Describe("A chart whose YAML aliases expand too far", func() {
	withFile := func(ch *chart.Chart, name string, data []byte) helm.Source {
		ch.Files = append(ch.Files, &chart.File{Name: name, Data: data})
		return archiveOf(ch)
	}

	DescribeTable("is refused", func(name string) {
		wanted.Source = withFile(emptyChart(charts.Operator), name, []byte(nestedAliases))
		failToFetch(name + ": its YAML aliases expand")
	},
		Entry("in its values", "values.yaml"),
		Entry("in a sub-chart's folder", "charts/sub/Chart.yaml"),
		Entry("in a CRD", "crds/policy.yaml"),
	)

	It("is refused inside a sub-chart's archive", func() {
		sub := withFile(emptyChart("sub"), "values.yaml", []byte(nestedAliases))
		wanted.Source = withFile(emptyChart(charts.Operator), "charts/sub-0.1.0.tgz", must(os.ReadFile(sub.Archive)))
		failToFetch("charts/sub-0.1.0.tgz: values.yaml: its YAML aliases expand")
	})
})
