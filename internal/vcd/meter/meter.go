// Package meter measures the requests to VCD, under the same names in every program.
package meter

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Meter implements spi.Meter.
type Meter struct {
	requests, logins *prometheus.CounterVec
	tasks            *prometheus.HistogramVec
}

// TaskBuckets returns the bounds, in seconds, of a histogram of things that wait for VCD's tasks.
func TaskBuckets() []float64 { return []float64{1, 2.5, 5, 10, 20, 45, 90, 180, 360, 720, 1200} }

// New registers the metrics.
func New(registerer prometheus.Registerer) *Meter {
	factory := promauto.With(registerer)
	m := &Meter{
		requests: factory.NewCounterVec(prometheus.CounterOpts{Name: "mcm_vcd_requests_total", Help: "Requests to VCD."}, []string{"operation", "result"}),
		logins:   factory.NewCounterVec(prometheus.CounterOpts{Name: "mcm_vcd_logins_total", Help: "Attempts to log in to VCD."}, []string{"result"}),
		tasks: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "mcm_vcd_task_duration_seconds", Help: "Time spent waiting for a task of VCD's.", Buckets: TaskBuckets(),
		}, []string{"operation", "result"}),
	}
	// This series must exist at zero, or an alert on its increase would miss the first refused login.
	m.logins.WithLabelValues("unauthenticated")
	return m
}

// Request counts a request.
func (m *Meter) Request(operation string, result spi.Result, _ time.Duration) {
	m.requests.WithLabelValues(operation, string(result)).Inc()
}

// Task times a task.
func (m *Meter) Task(operation string, result spi.Result, took time.Duration) {
	m.tasks.WithLabelValues(operation, string(result)).Observe(took.Seconds())
}

// Login counts a login.
func (m *Meter) Login(result spi.Result) { m.logins.WithLabelValues(string(result)).Inc() }
