// Package meter measures the driver's calls and the requests to VCD. It feeds our own metrics,
// and also those that MCM declares for providers, which are the ones that Gardener scrapes.
package meter

import (
	"time"

	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/metrics"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

const provider = "vcd"

// Meter implements spi.Meter, and also times the driver's steps.
type Meter struct {
	requests, logins *prometheus.CounterVec
	tasks, steps     *prometheus.HistogramVec
}

// New registers our own metrics. MCM registers its metrics by itself, with the default registry.
func New(registerer prometheus.Registerer) *Meter {
	factory := promauto.With(registerer)
	seconds := []float64{1, 2.5, 5, 10, 20, 45, 90, 180, 360, 720, 1200}
	m := &Meter{
		requests: factory.NewCounterVec(prometheus.CounterOpts{Name: "mcm_vcd_requests_total", Help: "Requests to VCD."}, []string{"operation", "result"}),
		logins:   factory.NewCounterVec(prometheus.CounterOpts{Name: "mcm_vcd_logins_total", Help: "Attempts to log in to VCD."}, []string{"result"}),
		tasks: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "mcm_vcd_task_duration_seconds", Help: "Time spent waiting for a task of VCD's.", Buckets: seconds,
		}, []string{"operation", "result"}),
		steps: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "mcm_vcd_step_duration_seconds", Help: "Time that a step of making a VM has taken, with its waits and retries.", Buckets: seconds,
		}, []string{"step"}),
	}
	// This series must exist at zero, or an alert on its increase would miss the first refused login.
	m.logins.WithLabelValues("unauthenticated")
	return m
}

// Request counts a request.
func (m *Meter) Request(operation string, result spi.Result, took time.Duration) {
	m.requests.WithLabelValues(operation, string(result)).Inc()
	mcm.APIRequestCount.WithLabelValues(provider, operation).Inc()
	mcm.APIRequestDuration.WithLabelValues(provider, operation).Observe(took.Seconds())
	if result.Failed() {
		mcm.APIFailedRequestCount.WithLabelValues(provider, operation).Inc()
	}
}

// Task times a task.
func (m *Meter) Task(operation string, result spi.Result, took time.Duration) {
	m.tasks.WithLabelValues(operation, string(result)).Observe(took.Seconds())
}

// Login counts a login.
func (m *Meter) Login(result spi.Result) { m.logins.WithLabelValues(string(result)).Inc() }

// Step times a step of making a VM.
func (m *Meter) Step(step string, took time.Duration) {
	m.steps.WithLabelValues(step).Observe(took.Seconds())
}
