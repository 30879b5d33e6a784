// Package ownership reports the VMs of another cluster that has the same namespace and name as this one.
// It also gives this cluster's ID to its own older VMs, so that the two clusters' VMs can be told apart.
//
// This loop decides when to look, and reports the outcome. The work in VCD is done by internal/clash.
package ownership

import (
	"context"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "ownership"

const workers = 2

// Config is what the loop runs on.
type Config struct {
	Store  *store.Store
	Driver *driver.Driver
	// InventoryPeriod is how often the inventory loop lists the VMs. This loop reuses those listings.
	InventoryPeriod time.Duration
	// Frozen stops the whole loop. MarksFrozen stops only the writing of IDs, so that a clash is still reported.
	Frozen, MarksFrozen queue.Gate
	Metrics             prometheus.Registerer
}

// Loop checks the VMs in the VDC of each class.
type Loop struct {
	*queue.Runner[string]
	Config
	clashes *prometheus.GaugeVec
	events  *events.Deduper
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config, events: events.NewDeduper(config.Store, events.KeepVisible)}
	l.clashes = promauto.With(config.Metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "mcm_vcd_owner_clash_vms",
		Help: "VMs that bear the namespace and cluster of a class, but were made by another cluster.",
	}, []string{"class"})
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

// ClassChanged queues a class that is new, edited or gone.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	switch {
	case after == nil:
		l.Add(before.Name)
	case before == nil || before.Generation != after.Generation:
		l.Add(after.Name)
	}
}

// SecretChanged queues the classes that use the Secret, since their VCD may have a new address.
func (l *Loop) SecretChanged(before, after *corev1.Secret) {
	l.Add(l.Store.ClassesAffectedBy(before, after)...)
}

func (l *Loop) reconcile(ctx context.Context, name string) (time.Duration, error) {
	class := l.Store.CachedClass(name)
	if class == nil || !api.Serves(class) {
		l.clashes.DeleteLabelValues(name)
		l.events.Forget(name)
		return 0, nil
	}
	if l.Frozen(name) != nil {
		return queue.FrozenRetry, nil //nolint:nilerr // A freeze is no failure, and the safety loop has reported it.
	}

	mayMark, period := l.MarksFrozen(name) == nil, l.Store.Stretched(l.InventoryPeriod)
	clash, err := l.Driver.TendMarks(ctx, class, l.Store.SecretOf(class), 2*period, mayMark)
	// After an error, a count of zero may only mean that the VMs could not be listed. The last count then stays.
	switch {
	case clash.VMs > 0:
		l.clashes.WithLabelValues(name).Set(float64(clash.VMs))
		// The message changes whenever the other cluster scales, which is no reason for another Event.
		l.events.FirstEvent(class, "clash", corev1.EventTypeWarning, "OwnerClash", clash.Message)
	case err == nil:
		l.clashes.WithLabelValues(name).Set(0)
		l.events.Forget(name)
	}
	return wait.Jitter(period, 0.1), err
}
