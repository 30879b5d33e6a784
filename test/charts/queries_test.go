package charts_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	"sigs.k8s.io/yaml"
)

var ruleFiles = []string{"kubernetes/monitoring/alerts.yaml", extensionChart + "/alerts.yaml", admissionChart + "/alerts.yaml"}

// query is the expression of an alert or a panel.
type query struct {
	name, expr string
	// shown are the labels in the alert's summary, or in the panel's legend.
	shown []string
}

func rulesIn(file string) (rules monitoringv1.PrometheusRuleSpec) {
	GinkgoHelper()
	Expect(yaml.UnmarshalStrict(readFile(file), &rules)).To(Succeed())
	return rules
}

func alertQueries() (queries []query) {
	GinkgoHelper()
	for _, file := range ruleFiles {
		for _, group := range rulesIn(file).Groups {
			for _, rule := range group.Rules {
				queries = append(queries, query{rule.Alert, rule.Expr.String(), matches(`\$labels\.(\w+)`, rule.Annotations["summary"])})
			}
		}
	}
	Expect(queries).NotTo(BeEmpty())
	return queries
}

type dashboard struct {
	Templating struct {
		List []struct{ Type, Query string }
	}
	Panels []struct {
		Title   string
		Targets []struct{ Expr, LegendFormat string }
	}
}

func readDashboard() (d dashboard) {
	GinkgoHelper()
	Expect(json.Unmarshal(readFile("kubernetes/monitoring/dashboard.json"), &d)).To(Succeed())
	return d
}

// panelQueries fills in the variables as Grafana does for all namespaces.
func panelQueries() (queries []query) {
	GinkgoHelper()
	variables := strings.NewReplacer("$namespace", ".*", "$__rate_interval", "1m")
	for _, panel := range readDashboard().Panels {
		for _, target := range panel.Targets {
			queries = append(queries, query{panel.Title, variables.Replace(target.Expr), matches(`\{\{(\w+)\}\}`, target.LegendFormat)})
		}
	}
	Expect(queries).NotTo(BeEmpty())
	return queries
}

// selector is a metric's name, and its matchers with their braces if it has any.
type selector struct{ metric, matchers string }

func (s selector) String() string { return s.metric + s.matchers }

var (
	grouping = regexp.MustCompile(`\b(?:by|without|on|ignoring) \((.*?)\)`)
	// Once the groupings are gone, a word is a function if a parenthesis follows it, and otherwise a metric.
	word = regexp.MustCompile(`\b([a-z_]\w*)(\{.*?\})?( *\()?`)
)

func (q query) selectors() (found []selector) {
	GinkgoHelper()
	for _, match := range word.FindAllStringSubmatch(grouping.ReplaceAllString(q.expr, ""), -1) {
		if match[3] == "" && match[1] != "or" {
			found = append(found, selector{match[1], match[2]})
		}
	}
	Expect(found).NotTo(BeEmpty(), "%s must name a metric", q.name)
	return found
}

// labels returns those that the query matches, groups by or shows.
func (q query) labels() []string {
	grouped := matches(`(\w+)`, strings.Join(matches(grouping.String(), q.expr), ","))
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(matches(`(\w+)(?:=|=~|!=|!~)"`, q.expr), grouped, q.shown))))
}
