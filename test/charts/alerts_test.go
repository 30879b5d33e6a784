package charts_test

import (
	"path"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/rendered"
	"sigs.k8s.io/yaml"
)

// promtoolTests is what these specs need of a file for `promtool test rules`.
type promtoolTests struct {
	RuleFiles []string `json:"rule_files"`
	Tests     []struct {
		Cases []struct {
			Alert    string     `json:"alertname"`
			Expected []struct{} `json:"exp_alerts"`
		} `json:"alert_rule_test"`
	} `json:"tests"`
}

func alertNames() (names []string) {
	for _, alert := range alertQueries() {
		names = append(names, alert.name)
	}
	return names
}

// documentedLabels returns the labels of each metric on the reference pages, which other specs hold to what the programs register.
func documentedLabels() map[string][]string {
	metrics := map[string][]string{}
	for _, page := range []string{"metrics.md", "cloud-controller.md", "csi-driver.md"} {
		for _, row := range matches("(?m)^\\| `(mcm_\\S+` \\| \\w+) ", string(readFile("docs/reference/"+page))) {
			words := matches(`(\w+)`, row)
			name, labels, kind := words[0], words[1:len(words)-1], words[len(words)-1]
			if kind == "histogram" {
				metrics[name+"_count"], metrics[name+"_bucket"] = labels, append(slices.Clone(labels), "le")
			} else {
				metrics[name] = labels
			}
		}
	}
	return metrics
}

var _ = Describe("Each alert", func() {
	It("has a promtool test in which it fires, and one in which it does not", func() {
		var file promtoolTests
		Expect(yaml.Unmarshal(readFile("kubernetes/monitoring/alerts_test.yaml"), &file)).To(Succeed())
		for i, name := range file.RuleFiles {
			file.RuleFiles[i] = path.Join("kubernetes/monitoring", name)
		}
		Expect(file.RuleFiles).To(ConsistOf(ruleFiles))

		var firing, quiet []string
		for _, test := range file.Tests {
			for _, c := range test.Cases {
				if len(c.Expected) > 0 {
					firing = append(firing, c.Alert)
				} else {
					quiet = append(quiet, c.Alert)
				}
			}
		}
		// promtool passes a case that expects nothing of an alert which does not exist, so there must be no other names either.
		Expect(slices.Compact(slices.Sorted(slices.Values(firing)))).To(ConsistOf(alertNames()))
		Expect(slices.Compact(slices.Sorted(slices.Values(quiet)))).To(ConsistOf(alertNames()))
	})

	It("has one entry in Troubleshooting", func() {
		_, table, _ := strings.Cut(string(readFile("docs/troubleshooting.md")), "\n## Alerts\n")
		firstCells := strings.Join(matches(`(?m)^\| (.+?) \| \S`, table), " ")
		Expect(matches("`(\\w+)`", firstCells)).To(ConsistOf(alertNames()))
	})
})

var _ = Describe("The alerts and the dashboard", func() {
	It("ask only for those of our metrics and labels that the reference lists", func() {
		documented := documentedLabels()
		for _, q := range slices.Concat(alertQueries(), panelQueries()) {
			// The metrics of libraries are on no page. The spec with a real Prometheus checks them.
			if !strings.Contains(q.expr, "mcm_") {
				continue
			}
			labels := []string{"namespace", "job"} // Prometheus adds these.
			for _, s := range q.selectors() {
				Expect(documented).To(HaveKey(s.metric), q.name)
				labels = append(labels, documented[s.metric]...)
			}
			Expect(labels).To(ContainElements(q.labels()), q.name)
		}
	})
})

var _ = DescribeTable("A chart of the extension gives its rules to one of Gardener's Prometheuses",
	func(chart, with, without, prometheus string) {
		Expect(rendered.Objects[monitoringv1.PrometheusRule](must(render(chart, "any", with)), "PrometheusRule")).To(ConsistOf(And(
			HaveField("Labels", HaveKeyWithValue("prometheus", prometheus)), HaveField("Spec", rulesIn(chart+"/alerts.yaml")),
		)))
		Expect(render(chart, "any", without)).NotTo(ContainSubstring("monitoring.coreos.com"))
	},
	Entry("for the controller", extensionChart, extensionValues, extensionValues+"alerts: false", "seed"),
	Entry("for admission under gardener-operator", admissionChart, admissionValues+"gardener: {runtimeCluster: {priorityClassName: a}}", admissionValues, "garden"),
	Entry("for admission on request", admissionChart, admissionValues+"monitoring: true", admissionValues, "garden"),
)
