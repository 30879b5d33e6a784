// Package lease keeps VCD from stopping nodes in an org that caps vApp leases.
package lease

import (
	"cmp"
	"context"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gauge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "lease"

const (
	workers = 2
	// period gives a lease of one hour two chances after its half. A shorter lease is looked at more often.
	period = 10 * time.Minute
	// settle lets one look cover a whole scale-up, and gives queries time to show it.
	settle = 15 * time.Second
)

// Loop warns of capped leases, and renews them.
type Loop struct {
	*queue.Runner[string]
	store  *store.Store
	driver *driver.Driver
	frozen queue.Gate
	left   *gauge.Clock
}

// New returns the loop.
func New(store *store.Store, driver *driver.Driver, frozen queue.Gate, metrics prometheus.Registerer) *Loop {
	l := &Loop{store: store, driver: driver, frozen: frozen}
	l.left = gauge.NewClock(metrics, "mcm_vcd_lease_remaining_seconds",
		"Time until VCD stops the first of a class's vApps, unless its lease is renewed. Absent if no lease is running.", time.Until)
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

// MachineChanged looks at a class soon after it has started a VM, which starts a lease.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if after != nil && after.Spec.ProviderID != "" && (before == nil || before.Spec.ProviderID == "" || before.Spec.Class != after.Spec.Class) {
		l.AddAfter(after.Spec.Class.Name, settle)
	}
}

func (l *Loop) reconcile(ctx context.Context, name string) (time.Duration, error) {
	class := l.store.CachedClass(name)
	switch {
	case class == nil || !api.Serves(class):
		l.left.Set(name, time.Time{})
		return 0, nil
	case l.frozen(name) != nil:
		return queue.FrozenRetry, nil //nolint:nilerr // A freeze is no failure, and the safety loop has reported it.
	}

	length, firstEnd, err := l.driver.RenewLeases(ctx, class, l.store.SecretOf(class))
	if err == nil || !firstEnd.IsZero() {
		l.left.Set(name, firstEnd)
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		l.store.Event(class, corev1.EventTypeWarning, "LeaseNotRenewed", err.Error())
	case length > 0:
		l.store.Eventf(class, corev1.EventTypeWarning, "LeaseCapped",
			"The org limits vApp leases to %s. They are renewed while this controller runs, but VCD stops the nodes if it is down for half as long; ask the provider to lift the limit", length)
	}
	return wait.Jitter(min(period, cmp.Or(length/6, period)), 0.1), err
}
