// Package meter measures the driver's calls and the requests to VCD. It feeds our own metrics,
// and also those that MCM declares for providers, which are the ones that Gardener scrapes.
package meter

import (
	"time"

	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/metrics"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	vcdmeter "github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/meter"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

const provider = "vcd"

// Meter implements spi.Meter, and also times the driver's steps.
type Meter struct {
	*vcdmeter.Meter
	steps *prometheus.HistogramVec
}

// New registers our own metrics. MCM registers its metrics by itself, with the default registry.
func New(registerer prometheus.Registerer) *Meter {
	return &Meter{
		Meter: vcdmeter.New(registerer),
		steps: promauto.With(registerer).NewHistogramVec(prometheus.HistogramOpts{
			Name: "mcm_vcd_step_duration_seconds", Help: "Time that a step of making a VM has taken, with its waits and retries.", Buckets: vcdmeter.TaskBuckets(),
		}, []string{"step"}),
	}
}

// Request counts a request.
func (m *Meter) Request(operation string, result spi.Result, took time.Duration) {
	m.Meter.Request(operation, result, took)
	mcm.APIRequestCount.WithLabelValues(provider, operation).Inc()
	mcm.APIRequestDuration.WithLabelValues(provider, operation).Observe(took.Seconds())
	if result.Failed() {
		mcm.APIFailedRequestCount.WithLabelValues(provider, operation).Inc()
	}
}

// Step times a step of making a VM.
func (m *Meter) Step(step string, took time.Duration) {
	m.steps.WithLabelValues(step).Observe(took.Seconds())
}
