// Package lease renews the leases of vApps. In an org that caps leases, VCD would otherwise stop the nodes.
//
// This loop decides when to look, and reports the outcome. The work in VCD is done by internal/lease.
package lease

import (
	"context"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gauge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "lease"

const (
	workers = 2
	// maxPeriod is the longest time between two checks of a class.
	maxPeriod = 10 * time.Minute
	// checksPerLease makes the loop check short leases more often. A lease is renewed once half
	// of it has passed, so at least two checks fall between that moment and its end.
	checksPerLease = 6
	// batchDelay lets one check cover a whole scale-up, and gives VCD's queries time to show the new VMs.
	batchDelay = 15 * time.Second
)

// Config is what the loop runs on.
type Config struct {
	Store   *store.Store
	Driver  *driver.Driver
	Frozen  queue.Gate
	Metrics prometheus.Registerer
}

// Loop renews the leases of each class that has had a VM, and warns that they are capped.
type Loop struct {
	*queue.Runner[string]
	Config
	remaining *gauge.Clock
	length    *prometheus.GaugeVec
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config}
	l.remaining = gauge.NewClock(config.Metrics, "mcm_vcd_lease_remaining_seconds",
		"Time until VCD stops the first of a class's vApps, unless its lease is renewed. Absent if no lease is running.", time.Until)
	l.length = promauto.With(config.Metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "mcm_vcd_lease_length_seconds",
		Help: "How long the runtime lease of a class's vApps lasts. Absent if the org does not cap leases.",
	}, []string{"class"})
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

// MachineChanged queues a class that has got a running VM, since starting a VM starts a lease.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if after == nil || after.Spec.ProviderID == "" {
		return
	}
	if before == nil || before.Spec.ProviderID == "" || before.Spec.Class != after.Spec.Class {
		l.AddAfter(after.Spec.Class.Name, batchDelay)
	}
}

func (l *Loop) reconcile(ctx context.Context, name string) (time.Duration, error) {
	class := l.Store.CachedClass(name)
	switch {
	case class == nil || !api.Serves(class):
		l.remaining.Delete(name)
		l.length.DeleteLabelValues(name)
		return 0, nil
	case l.Frozen(name) != nil:
		return queue.FrozenRetry, nil //nolint:nilerr // A freeze is no failure, and the safety loop has reported it.
	}

	length, firstEnd, err := l.Driver.RenewLeases(ctx, class, l.Store.SecretOf(class))
	// If VCD could not be read, the gauge goes on counting down to the last known end, so that an alert can fire.
	if err == nil || !firstEnd.IsZero() {
		l.remaining.Set(name, firstEnd)
	}
	if length > 0 {
		l.length.WithLabelValues(name).Set(length.Seconds())
	} else if err == nil {
		l.length.DeleteLabelValues(name)
	}
	switch {
	case ctx.Err() != nil: // The controller is stopping, which is not worth an Event.
	case err != nil:
		l.Store.Event(class, corev1.EventTypeWarning, "LeaseNotRenewed", err.Error())
	case length > 0:
		l.Store.Eventf(class, corev1.EventTypeWarning, "LeaseCapped",
			"The org limits vApp leases to %s. They are renewed while this controller runs, but VCD stops the nodes if it is down for half as long; ask the provider to lift the limit", length)
	}

	period := maxPeriod
	if length > 0 {
		period = min(period, length/checksPerLease)
	}
	return wait.Jitter(period, 0.1), err
}
