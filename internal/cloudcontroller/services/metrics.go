package services

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/servicespec"
)

// metrics counts the Services at each scrape, so that one which no worker has got to yet shows too.
type metrics struct {
	services corelisters.ServiceLister
	tracker  *tracker

	states, portsDown *prometheus.Desc
	durations         *prometheus.HistogramVec
	repairs           prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer, services corelisters.ServiceLister, tracker *tracker) *metrics {
	m := &metrics{
		services:  services,
		tracker:   tracker,
		states:    prometheus.NewDesc("mcm_vcd_load_balancers", "Services of the type LoadBalancer, by how their load balancer stands.", []string{"state", "reason"}, nil),
		portsDown: prometheus.NewDesc("mcm_vcd_load_balancer_ports_down", "Ports for which VCD found no member that answers, when it was last asked.", nil, nil),
		durations: promauto.With(registerer).NewHistogramVec(prometheus.HistogramOpts{
			Name: "mcm_vcd_load_balancer_duration_seconds", Help: "How long the work on a load balancer has taken, with its wait for the gateway.",
			Buckets: []float64{1, 5, 15, 30, 60, 120, 300, 600, 1800},
		}, []string{"operation", "result"}),
		repairs: promauto.With(registerer).NewCounter(prometheus.CounterOpts{
			Name: "mcm_vcd_load_balancer_repairs_total", Help: "Load balancers that a resync has found changed in VCD, and has put right.",
		}),
	}
	registerer.MustRegister(m)
	return m
}

func (m *metrics) observe(operation string, took time.Duration, err error) {
	result := "ok"
	if err != nil {
		result = "failed"
	}
	m.durations.WithLabelValues(operation, result).Observe(took.Seconds())
}

// Describe implements prometheus.Collector.
func (m *metrics) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- m.states
	descriptions <- m.portsDown
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(metrics chan<- prometheus.Metric) {
	type series struct{ state, reason string }
	counts := map[series]float64{{state: "ready"}: 0, {state: "pending"}: 0}
	portsDown := 0
	services, _ := m.services.List(labels.Everything()) // A cache cannot fail.
	for _, service := range services {
		if !servicespec.Managed(service) {
			continue
		}
		last := m.tracker.outcomeOf(service)
		portsDown += last.portsDown
		switch {
		case last.failure != "":
			counts[series{"failed", last.failure}]++
		case last.ready:
			counts[series{state: "ready"}]++
		default:
			counts[series{state: "pending"}]++
		}
	}
	for s, count := range counts {
		metrics <- prometheus.MustNewConstMetric(m.states, prometheus.GaugeValue, count, s.state, s.reason)
	}
	metrics <- prometheus.MustNewConstMetric(m.portsDown, prometheus.GaugeValue, float64(portsDown))
}
