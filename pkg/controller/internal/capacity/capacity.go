// Package capacity exports, as a metric, how many more machines of each class fit into its VDC.
// The number is only advice: no Machine is held back because of it.
package capacity

import (
	"context"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "capacity"

const (
	// periodsPerRefresh is how many inventory periods pass between two refreshes if nothing changes in
	// this cluster. Such a refresh picks up what others have done in the VDC.
	periodsPerRefresh = 30
	// batchDelay lets the classes of one kubectl apply share a refresh.
	batchDelay = time.Second
	// allClasses is the queue's only key, so that the classes of one VDC can share each read.
	allClasses = ""
)

// Config is what the loop runs on.
type Config struct {
	Store  *store.Store
	Driver *driver.Driver
	// InventoryPeriod is how soon the metric shows that one of the cluster's VMs has come or gone.
	InventoryPeriod time.Duration
	Frozen          queue.Gate
	Metrics         prometheus.Registerer
}

// Loop keeps the metric current.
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

// ClassChanged asks for a refresh when a class is added, edited or deleted.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	if before == nil || after == nil || before.Generation != after.Generation {
		l.AddAfter(allClasses, batchDelay)
	}
}

// MachineChanged asks for a refresh when a VM has come or gone.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if before == nil {
		return // The Machine is new and has no VM yet, or the controller has just started and refreshes anyway.
	}
	if after == nil || before.Spec.ProviderID != after.Spec.ProviderID {
		l.AddAfter(allClasses, l.InventoryPeriod)
	}
}

func (l *Loop) reconcile(ctx context.Context, _ string) (time.Duration, error) {
	again := periodsPerRefresh * l.InventoryPeriod
	tightest := map[string]driver.Limit{}
	for _, class := range l.Store.CachedClasses() {
		if !api.Serves(class) || class.DeletionTimestamp != nil {
			continue
		}
		if l.Frozen(class.Name) != nil {
			again = l.InventoryPeriod
			continue
		}
		limits, err := l.Driver.Capacity(ctx, class, l.Store.SecretOf(class))
		if err != nil {
			klog.FromContext(ctx).Error(err, "Cannot tell how many more machines fit", "class", class.Name)
			continue
		}
		if len(limits) > 0 {
			tightest[class.Name] = limits[0]
		}
	}

	// A class that could not be read loses its series, since an old number would mislead.
	l.machines.Reset()
	for class, limit := range tightest {
		l.machines.WithLabelValues(class, limit.Resource).Set(float64(limit.Machines))
	}
	return wait.Jitter(again, 0.1), nil
}
