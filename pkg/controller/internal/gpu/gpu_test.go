package gpu

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

func TestGPU(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "GPU")
}

func mustParse(file string) *settings {
	GinkgoHelper()
	s, err := parseSettings([]byte(file))
	Expect(err).NotTo(HaveOccurred())
	return s
}

func releaseOf(c *chart, s *settings, wiring helm.Values) helm.Release {
	GinkgoHelper()
	release, err := c.release(s, wiring)
	Expect(err).NotTo(HaveOccurred())
	return release
}

func valueAt(values helm.Values, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(values, path...)
	return value
}

var _ = Describe("The settings", func() {
	It("default to the makers' charts at pinned versions", func() {
		Expect(mustParse("")).To(Equal(defaultSettings()))
		Expect(releaseOf(operatorChart, defaultSettings(), nil)).To(And(
			HaveField("Namespace", "gpu-operator"),
			HaveField("Source", helm.Source{Repository: "https://helm.ngc.nvidia.com/nvidia", Version: "v26.7.0"}),
		))
	})

	It("keep the pinned version for a mirror, and none for an archive", func() {
		s := mustParse("charts: {gpu-operator: {repository: 'oci://mirror/charts'}, prometheus-adapter: {archive: /a.tgz}}")
		Expect(releaseOf(operatorChart, s, nil).Source).To(Equal(helm.Source{Repository: "oci://mirror/charts", Version: "v26.7.0"}))
		Expect(releaseOf(adapterChart, s, nil).Source).To(Equal(helm.Source{Archive: "/a.tgz"}))
	})

	It("are read as editors save them", func() {
		Expect(mustParse("\ufeffNodes:\r\n  TAINT: Never\r\nvgpu:\r\n  driver: {version: 590}\r\n")).
			To(And(HaveField("Nodes.Taint", taintNever), HaveField("VGPU.Driver.Version", text("590"))))
	})

	It("include valid samples", func() {
		samples, err := filepath.Glob("../../../../kubernetes/gpu/settings-*.yaml")
		Expect(samples, err).To(HaveLen(3))
		for _, sample := range samples {
			Expect(newSettingsFile(sample).current()).NotTo(Equal(defaultSettings()), sample)
		}
	})

	DescribeTable("name a mistake, but no password",
		func(file, message string) {
			Expect(parseSettings([]byte(file))).Error().To(MatchError(And(ContainSubstring(message), Not(ContainSubstring("hush")))))
		},
		Entry(nil, "nodes: &a {labels: *a}", "aliases expand"),
		Entry(nil, "charts: {gpu-operatr: {}}", `unknown field "gpu-operatr"`),
		Entry(nil, "charts: {gpu-operator: {repository: 'https://a:hush@b'}}", "charts.gpu-operator.repository"),
		Entry(nil, "charts: {gpu-operator: {repository: 'https://a', archive: b}}", "charts.gpu-operator.archive"),
		Entry(nil, "charts: {gpu-operator: {password: hush}}", "needs a repository"),
		Entry(nil, "charts: {gpu-operator: {version: '^26'}}", "one exact version"),
		Entry(nil, "charts: {gpu-operator: {namespace: A_B}}", "charts.gpu-operator.namespace"),
		Entry(nil, "vGPU: {driver: {version: 550.90}}", "in quotes"),
		Entry(nil, "nodes: {taint: sometimes}", "nodes.taint"),
		Entry(nil, "nodes: {timeout: 0s}", "nodes.timeout"),
		Entry(nil, "uninstallAfter: -1m", "uninstallAfter"),
	)

	It("follow the file, but neither a half-written nor a wrong one", func() {
		path := filepath.Join(GinkgoT().TempDir(), "settings.yaml")
		write := func(content string) { Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed()) }
		f := newSettingsFile(path)
		Expect(f.current()).Error().To(MatchError(ContainSubstring("no such file")))

		write("charts: {gpu-operator: {archive: a.tgz}}")
		Expect([]bool{f.poll(), f.poll(), f.poll()}).To(Equal([]bool{false, true, false}))
		good, err := f.current()
		Expect(good, err).To(HaveField("Charts.Operator.Archive", filepath.Join(filepath.Dir(path), "a.tgz")))

		write("")
		Expect(f.poll()).To(BeFalse())
		write("nonsense: 1")
		Expect([]bool{f.poll(), f.poll()}).To(Equal([]bool{false, true}))
		kept, err := f.current()
		Expect(err).To(MatchError(ContainSubstring("nonsense")))
		Expect(kept).To(BeIdenticalTo(good))
	})
})

var _ = Describe("The values", func() {
	It("keep our toleration beside the user's own", func() {
		s := mustParse("charts: {gpu-operator: {values: {daemonsets: {tolerations: [{key: theirs}]}, operator: {tolerations: null}}}}")
		for range 2 {
			values := releaseOf(operatorChart, s, nil).Values
			Expect(valueAt(values, "daemonsets", "tolerations")).To(HaveExactElements(HaveKeyWithValue("key", "theirs"), HaveKeyWithValue("key", api.TaintGPUPending)))
			Expect(valueAt(values, "operator", "tolerations")).To(HaveExactElements(HaveKeyWithValue("key", api.TaintGPUPending)))
		}
	})

	It("wire the adapter to our Prometheus, whatever its objects are called", func() {
		s := mustParse("charts: {kube-prometheus-stack: {values: {fullnameOverride: kps}}}")
		ours := helm.Status{State: helm.Current, Name: prometheusChart.name, Namespace: "prometheus", Serving: true}
		Expect(valueAt(adapterWiring(s, ours), "prometheus", "url")).To(Equal("http://prometheus-operated.prometheus.svc"))
	})

	It("wire the charts to somebody else's Prometheus", func() {
		theirs := helm.Status{State: helm.Foreign, Name: "kps-1", Namespace: "monitoring", Serving: true}
		Expect(valueAt(adapterWiring(defaultSettings(), theirs), "prometheus", "url")).To(Equal("http://prometheus-operated.monitoring.svc"))
		Expect(valueAt(operatorWiring(defaultSettings(), migSingle, theirs), "dcgmExporter", "serviceMonitor", "additionalLabels", "release")).To(Equal("kps-1"))
	})
})

var _ = DescribeTable("The MIG strategy",
	func(want migStrategy, configs ...string) { Expect(strategyFor(configs)).To(Equal(want)) },
	Entry(nil, migSingle),
	Entry(nil, migSingle, "", "all-disabled"),
	Entry(nil, migSingle, "", "all-1g.10gb", "all-3g.40gb", "all-1g.10gb.me"),
	Entry(nil, migMixed, "all-1g.10gb", "all-balanced"),
	Entry(nil, migMixed, "custom", "all-1g.10gb"),
)

var _ = DescribeTable("A young GPU Node under our operator is tainted",
	func(want bool, change func(*nodeFacts)) {
		facts := nodeFacts{inGPUPool: true, age: time.Second, mode: taintAuto, operator: operatorOurs}
		change(&facts)
		Expect(facts.wantsTaint()).To(Equal(want))
	},
	Entry("as it is", true, func(*nodeFacts) {}),
	Entry("and stays so as it ages", true, func(f *nodeFacts) { f.age, f.tainted = time.Hour, true }),
	Entry("and stays so when overdue", true, func(f *nodeFacts) { f.overdue, f.tainted = true, true }),
	Entry("but not if no Node is open then", false, func(f *nodeFacts) { f.overdue, f.tainted, f.stranded = true, true, true }),
	Entry("and not again after that", false, func(f *nodeFacts) { f.overdue = true }),
	Entry("but even then if told always", true, func(f *nodeFacts) { f.overdue, f.tainted, f.stranded, f.mode = true, true, true, taintAlways }),
	Entry("but not once it is old", false, func(f *nodeFacts) { f.age = time.Hour }),
	Entry("but not once it has had a GPU", false, func(f *nodeFacts) { f.hadGPU, f.tainted = true, true }),
	Entry("but not outside a GPU pool", false, func(f *nodeFacts) { f.inGPUPool, f.tainted = false, true }),
	Entry("but not if told never", false, func(f *nodeFacts) { f.mode, f.tainted = taintNever, true }),
	Entry("but not under another's operator", false, func(f *nodeFacts) { f.operator, f.tainted = operatorTheirs, true }),
	Entry("unless told always", true, func(f *nodeFacts) { f.operator, f.mode = operatorTheirs, taintAlways }),
	Entry("but not without an operator", false, func(f *nodeFacts) { f.operator, f.tainted = operatorMissing, true }),
	Entry("but not before the releases are known", false, func(f *nodeFacts) { f.operator = operatorUnknown }),
	Entry("and is not freed by a restart", true, func(f *nodeFacts) { f.operator, f.tainted = operatorUnknown, true }),
)
