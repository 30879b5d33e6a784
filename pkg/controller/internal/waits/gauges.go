package waits

import (
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
)

// gauges adds up the reported waits at each scrape, so that the longest wait keeps growing between reconciles.
type gauges struct {
	count, longest *prometheus.Desc

	mu        sync.Mutex
	byMachine map[string]countedWait
}

// series holds the labels of both gauges.
type series struct {
	class  string
	reason waiting.Reason
}

type countedWait struct {
	series
	since time.Time
}

func newGauges(metrics prometheus.Registerer) *gauges {
	labels := []string{"class", "reason"}
	g := &gauges{
		count:     prometheus.NewDesc("mcm_vcd_waiting_machines", "Machines that have waited for longer than --report-waits-after, by what they wait for.", labels, nil),
		longest:   prometheus.NewDesc("mcm_vcd_longest_wait_seconds", "How long the first of those Machines has waited.", labels, nil),
		byMachine: map[string]countedWait{},
	}
	metrics.MustRegister(g)
	return g
}

func (g *gauges) set(machine *v1alpha1.Machine, wait *waiting.Wait) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.byMachine[machine.Name] = countedWait{series{machine.Spec.Class.Name, wait.For}, wait.Since}
}

func (g *gauges) remove(machine string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.byMachine, machine)
}

// Describe implements prometheus.Collector.
func (g *gauges) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- g.count
	descriptions <- g.longest
}

// Collect implements prometheus.Collector.
func (g *gauges) Collect(metrics chan<- prometheus.Metric) {
	counts, longest := map[series]float64{}, map[series]time.Duration{}
	g.mu.Lock()
	for _, wait := range g.byMachine {
		counts[wait.series]++
		longest[wait.series] = max(longest[wait.series], time.Since(wait.since))
	}
	g.mu.Unlock()
	for s, count := range counts {
		metrics <- prometheus.MustNewConstMetric(g.count, prometheus.GaugeValue, count, s.class, string(s.reason))
		metrics <- prometheus.MustNewConstMetric(g.longest, prometheus.GaugeValue, longest[s].Seconds(), s.class, string(s.reason))
	}
}
