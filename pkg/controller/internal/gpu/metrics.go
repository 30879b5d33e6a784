package gpu

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/util/sets"
)

// releaseState is the label of the release metric.
type releaseState string

const (
	stateCurrent  releaseState = "current"
	stateForeign  releaseState = "foreign"
	stateFailed   releaseState = "failed"
	stateDisabled releaseState = "disabled"
	// stateWaiting is that of the adapter while there is no Prometheus, and of a release that a person's helm is changing.
	stateWaiting releaseState = "waiting"
)

type metrics struct {
	releases     *prometheus.GaugeVec
	overdueGauge prometheus.Gauge

	mu      sync.Mutex
	overdue sets.Set[string]
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	return &metrics{
		overdue: sets.New[string](),
		releases: promauto.With(registerer).NewGaugeVec(prometheus.GaugeOpts{
			Name: "mcm_vcd_gpu_release",
			Help: "1 for the state that a GPU chart's release is in: current, foreign, failed, disabled or waiting. Absent without GPU pools.",
		}, []string{"chart", "state"}),
		overdueGauge: promauto.With(registerer).NewGauge(prometheus.GaugeOpts{
			Name: "mcm_vcd_gpu_nodes_overdue",
			Help: "Nodes of GPU pools that have not had an allocatable GPU within the timeout.",
		}),
	}
}

func (m *metrics) setRelease(c *chart, state releaseState) {
	for _, each := range []releaseState{stateCurrent, stateForeign, stateFailed, stateDisabled, stateWaiting} {
		value := 0.0
		if each == state {
			value = 1
		}
		m.releases.WithLabelValues(c.name, string(each)).Set(value)
	}
}

// setOverdue reports whether the Node has just become overdue.
func (m *metrics) setOverdue(node string, overdue bool) (news bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if news = overdue && !m.overdue.Has(node); overdue {
		m.overdue.Insert(node)
	} else {
		m.overdue.Delete(node)
	}
	m.overdueGauge.Set(float64(m.overdue.Len()))
	return news
}
