package chartfile_test

import (
	"os"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm/chartfile"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestChartFile(t *testing.T) { virtual.RunSpecs(t, "Chart archives") }

// chartWithCRD returns a chart that has one CRD, which is named after the chart.
func chartWithCRD(name string) *chart.Chart {
	return &chart.Chart{
		Metadata: &chart.Metadata{APIVersion: chart.APIVersionV2, Name: name, Version: "1.0.0"},
		Files:    []*chart.File{{Name: "crds/crd.yaml", Data: []byte("---\nkind: CustomResourceDefinition\nmetadata: {name: " + name + "}\n---\n")}},
	}
}

func archiveOf(ch *chart.Chart) []byte {
	GinkgoHelper()
	path, err := chartutil.Save(ch, GinkgoT().TempDir())
	Expect(err).NotTo(HaveOccurred())
	archive, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	return archive
}

var _ = Describe("An archive", func() {
	It("must hold the wanted chart and version", func() {
		archive := archiveOf(chartWithCRD("top"))
		Expect(chartfile.Load(archive, "top", "v1.0.0")).To(HaveField("Metadata.Name", "top"))
		Expect(chartfile.Load(archive, "other", "")).Error().To(MatchError(ContainSubstring("holds the chart top")))
		Expect(chartfile.Load(archive, "top", "2.0.0")).Error().To(MatchError(ContainSubstring("holds version 1.0.0")))
		Expect(chartfile.Load([]byte("text"), "top", "")).Error().To(MatchError(ContainSubstring("not a chart")))
	})

	It("has the CRDs of only those sub-charts that are switched on", func() {
		top := chartWithCRD("top")
		top.Metadata.Dependencies = []*chart.Dependency{{Name: "sub", Version: "1.0.0", Condition: "sub.enabled"}}
		top.AddDependency(chartWithCRD("sub"))
		Expect(chartfile.EnabledCRDs(archiveOf(top), nil)).To(HaveLen(2))
		Expect(chartfile.EnabledCRDs(archiveOf(top), map[string]any{"sub": map[string]any{"enabled": false}})).To(ConsistOf(HaveField("GetName()", "top")))
	})

	It("may hold nothing but CRDs in their folder", func() {
		top := chartWithCRD("top")
		top.Files[0].Data = []byte("kind: Secret")
		Expect(chartfile.CRDs(top)).Error().To(MatchError(ContainSubstring("something other than a CRD")))
	})
})
