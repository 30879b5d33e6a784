// Package ownership gives older VMs the cluster's ID, and reports VMs of another cluster that has the same name.
package ownership

import (
	"context"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "ownership"

const (
	workers = 2
	// repeatEvent is less than the hour for which Kubernetes keeps an Event.
	repeatEvent = 30 * time.Minute
)

// Config is what the loop runs on.
type Config struct {
	Store  *store.Store
	Driver *driver.Driver
	// InventoryPeriod is how often the VMs are listed anyway, so that this loop need not list them.
	InventoryPeriod time.Duration
	// Frozen gates the look, and MarksFrozen the changes.
	Frozen, MarksFrozen queue.Gate
	Metrics             prometheus.Registerer
}

// Loop looks at the VMs around each class.
type Loop struct {
	*queue.Runner[string]
	Config
	clashes *prometheus.GaugeVec

	mu   sync.Mutex
	told map[string]time.Time
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config, told: map[string]time.Time{}}
	l.clashes = promauto.With(config.Metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "mcm_vcd_owner_clash_vms",
		Help: "VMs that bear the namespace and cluster of a class, but were made by another cluster.",
	}, []string{"class"})
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

// ClassChanged looks at a class that is new, edited or gone.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	switch {
	case after == nil:
		l.Add(before.Name)
	case before == nil || before.Generation != after.Generation:
		l.Add(after.Name)
	}
}

// SecretChanged looks at the classes whose VCD may have a new address.
func (l *Loop) SecretChanged(before, after *corev1.Secret) {
	for _, name := range l.Store.ClassesAffectedBy(before, after) {
		l.Add(name)
	}
}

func (l *Loop) reconcile(ctx context.Context, name string) (time.Duration, error) {
	class := l.Store.CachedClass(name)
	if class == nil || !api.Serves(class) {
		l.clashes.DeleteLabelValues(name)
		l.news(name, driver.Clash{})
		return 0, nil
	}
	if l.Frozen(name) != nil {
		return queue.FrozenRetry, nil //nolint:nilerr // A freeze is announced by the safety loop.
	}
	clash, err := l.Driver.TendMarks(ctx, class, l.Store.SecretOf(class), 2*l.InventoryPeriod, l.MarksFrozen(name) == nil)
	if err == nil || clash.VMs > 0 {
		l.clashes.WithLabelValues(name).Set(float64(clash.VMs))
		if l.news(name, clash) {
			l.Store.Event(class, corev1.EventTypeWarning, "OwnerClash", clash.Message)
		}
	}
	return wait.Jitter(l.InventoryPeriod, 0.1), err
}

// news reports whether an Event is due. The other cluster's scaling alone is no reason for one.
func (l *Loop) news(class string, clash driver.Clash) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if clash.VMs == 0 {
		delete(l.told, class)
		return false
	}
	if time.Since(l.told[class]) < repeatEvent {
		return false
	}
	l.told[class] = time.Now()
	return true
}
