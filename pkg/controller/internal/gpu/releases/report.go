package releases

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/charts"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/pools"
)

// repeatAfter keeps a standing message visible, since Events expire after an hour.
const repeatAfter = 30 * time.Minute

// herald remembers what each class was last told on each topic. The zero value works.
type herald struct {
	told map[topic]news
}

type topic struct {
	class types.UID
	name  string
}

type news struct {
	message string
	at      time.Time
}

// tell puts an Event on each GPU class that has not heard the message lately.
// An empty message says nothing, and makes the next one news.
func (m *Manager) tell(pools pools.Summary, about, eventType, reason, message string) {
	h := &m.herald
	if h.told == nil {
		h.told = map[topic]news{}
	}
	maps.DeleteFunc(h.told, func(_ topic, n news) bool { return time.Since(n.at) > repeatAfter })

	for _, name := range pools.Classes {
		class := m.Store.CachedClass(name)
		if class == nil || h.told[topic{class.UID, about}].message == message {
			continue
		}
		h.told[topic{class.UID, about}] = news{message, time.Now()}
		if message != "" {
			m.Store.Event(class, eventType, reason, message)
		}
	}
}

// warnOfLayouts tells each class whose pools ask for a layout in vain.
func (m *Manager) warnOfLayouts(all pools.Summary) {
	m.tell(pools.Summary{Classes: all.Unsplit}, "layout", corev1.EventTypeWarning, "MIGLabelIgnored",
		"A pool of this class has the label "+pools.MIGConfigLabel+", which does not split a vGPU; remove it, and name a MIG-backed vGPU policy in vGpuId to get a slice")
}

// admitPods lets the privileged pods of our release into its namespace, or says why it cannot. That
// does not fail the release, since a cluster without a stricter default admits them anyway.
func (m *Manager) admitPods(ctx context.Context, pools pools.Summary, c *charts.Chart, release helm.Release, status helm.Status) {
	if status.State == "" || status.State == helm.Absent || status.State == helm.Foreign || !c.NeedsPrivilege(release.Values) {
		return
	}
	var message string
	if err := m.helm.AdmitPrivileged(ctx, status.Namespace); err != nil && ctx.Err() == nil {
		message = fmt.Sprintf("The privileged pods of chart %s may be refused in namespace %s: %v; to admit them, run: kubectl label --overwrite namespace %[2]s %[4]s=privileged",
			c.Name, status.Namespace, err, helm.PodSecurityLabel)
	}
	m.tell(pools, c.Name+" pod security", corev1.EventTypeWarning, "PodSecurityTooStrict", message)
}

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

func (m *Manager) setRelease(c *charts.Chart, state releaseState) {
	for _, each := range []releaseState{stateCurrent, stateForeign, stateFailed, stateDisabled, stateWaiting} {
		value := 0.0
		if each == state {
			value = 1
		}
		m.states.WithLabelValues(c.Name, string(each)).Set(value)
	}
}
