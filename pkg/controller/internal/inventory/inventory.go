// Package inventory watches the VMs of Machines, which MCM never looks at again
// once it has made them, and tells of power changes and vanished VMs.
package inventory

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gauge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "inventory"

const (
	workers = 8
	// listTimeout keeps one silent VCD from holding up the listings of another for long.
	listTimeout = time.Minute
	// listing is the key of the periodic job. No Machine has this name.
	listing = ""
)

// Config is what the loop runs on.
type Config struct {
	Store  *store.Store
	Driver *driver.Driver
	Period time.Duration
	Frozen queue.Gate
	// Changed is called with the name of a Machine whose VM has changed its state.
	Changed func(machine string)
	Metrics prometheus.Registerer
}

// Loop lists VCD, and queues each Machine whose VM the listing shows in a new
// state. A listing can lag or skip a VM, so only a direct read changes anything.
type Loop struct {
	*queue.Runner[string]
	Config
	age *gauge.Clock

	mu sync.Mutex
	// states holds the VMs that are known not to be running.
	states map[string]driver.State
	// listed holds the classes whose list age is being measured.
	listed map[string]bool
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config, states: map[string]driver.State{}, listed: map[string]bool{}}
	l.age = gauge.NewClock(config.Metrics, "mcm_vcd_inventory_age_seconds", "Time since the VMs of a class were last listed in full.", time.Since)
	l.Runner = queue.New(Name, workers, l.reconcile)
	// The clusters of a restarted seed would otherwise all ask at the same moment.
	l.AddAfter(listing, wait.Jitter(config.Period/10, 4))
	return l
}

// MachineChanged forgets a Machine that has gone.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if after == nil {
		l.swap(before.Name, driver.On)
	}
}

// ClassChanged forgets a class that has gone.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	if after == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.listed, before.Name)
		l.age.Set(before.Name, time.Time{})
	}
}

func (l *Loop) reconcile(ctx context.Context, name string) (time.Duration, error) {
	if name != listing {
		return 0, l.confirm(ctx, name)
	}
	// Classes that ask at the same moment share one query for each VDC.
	var classes sync.WaitGroup
	for _, class := range l.Store.CachedClasses() {
		if api.Serves(class) {
			classes.Go(func() { l.list(ctx, class) })
		}
	}
	classes.Wait()
	return wait.Jitter(l.Period*9/10, 0.2), nil
}

func (l *Loop) list(ctx context.Context, class *v1alpha1.MachineClass) {
	var states map[string]driver.State
	err := l.Frozen(class.Name)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		if states, err = l.Driver.Inventory(ctx, class, l.Store.SecretOf(class)); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot list the VMs", "class", class.Name)
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	// The age of a class that has never been listed counts from the first try.
	if (err == nil || !l.listed[class.Name]) && l.Store.CachedClass(class.Name) != nil {
		l.listed[class.Name] = true
		l.age.Set(class.Name, time.Now())
	}
	for name, listed := range states {
		if known := cmp.Or(l.states[name], driver.On); listed != known && known != driver.Gone {
			l.Add(name)
		}
	}
}

func (l *Loop) confirm(ctx context.Context, name string) error {
	machine := l.Store.CachedMachine(name)
	if machine == nil || machine.DeletionTimestamp != nil {
		return nil
	}
	class := l.Store.CachedClass(machine.Spec.Class.Name)
	if class == nil {
		return nil
	}
	seen, err := l.Driver.Observe(ctx, machine, class, l.Store.SecretOf(class))
	// A deletion that began during the read explains whatever it shows.
	if machine = l.Store.CachedMachine(name); err != nil || machine == nil || machine.DeletionTimestamp != nil {
		return err
	}
	if l.swap(name, seen.State) == seen.State {
		return nil
	}

	eventType, reason := corev1.EventTypeWarning, "VMPowerChanged"
	switch seen.State {
	case driver.On:
		eventType = corev1.EventTypeNormal
	case driver.Gone:
		reason = "VMVanished"
	default:
	}
	l.Store.Eventf(machine, eventType, reason, "The VM is %s in VCD", seen.State)
	l.Changed(name)
	return nil
}

// swap notes a VM's state, and returns the one before.
func (l *Loop) swap(name string, state driver.State) driver.State {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := cmp.Or(l.states[name], driver.On)
	if l.states[name] = state; state == driver.On {
		delete(l.states, name)
	}
	return before
}
