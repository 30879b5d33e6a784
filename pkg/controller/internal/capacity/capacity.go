// Package capacity exports how many more machines of each class fit its VDC. It is advice, and gates nothing.
package capacity

import (
	"context"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "capacity"

const (
	// periodsPerLook is for the changes that others make in the VDC.
	periodsPerLook = 30
	// all is the only key, so that the classes of one VDC share each read.
	all = ""
)

// Config is what the loop runs on.
type Config struct {
	Store  *store.Store
	Driver *driver.Driver
	// InventoryPeriod is how soon a change of ours shows.
	InventoryPeriod time.Duration
	Frozen          queue.Gate
	Metrics         prometheus.Registerer
}

// Loop keeps the gauge current.
type Loop struct {
	*queue.Runner[string]
	Config
	machines *prometheus.GaugeVec
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config}
	l.machines = promauto.With(config.Metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "mcm_vcd_capacity_machines",
		Help: "How many more machines of a class fit, and the limit that binds. Absent if VCD shows no limit, or cannot be read.",
	}, []string{"class", "limit"})
	l.Runner = queue.New(Name, 1, l.reconcile)
	return l
}

// ClassChanged ignores finalizers and annotations.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	if before == nil || after == nil || before.Generation != after.Generation {
		l.AddAfter(all, time.Second)
	}
}

// MachineChanged reacts when a VM has come or gone.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if before != nil && (after == nil || before.Spec.ProviderID != after.Spec.ProviderID) {
		l.AddAfter(all, l.InventoryPeriod)
	}
}

func (l *Loop) reconcile(ctx context.Context, _ string) (time.Duration, error) {
	again, binding := periodsPerLook*l.InventoryPeriod, map[string]driver.Limit{}
	for _, class := range l.Store.CachedClasses() {
		if !api.Serves(class) || class.DeletionTimestamp != nil {
			continue
		}
		if l.Frozen(class.Name) != nil {
			again = l.InventoryPeriod
		} else if limits, err := l.Driver.Capacity(ctx, class, l.Store.SecretOf(class)); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot tell how many more machines fit", "class", class.Name)
		} else if len(limits) > 0 {
			binding[class.Name] = limits[0]
		}
	}
	l.machines.Reset()
	for class, limit := range binding {
		l.machines.WithLabelValues(class, limit.Resource).Set(float64(limit.Machines))
	}
	return wait.Jitter(again, 0.1), nil
}
