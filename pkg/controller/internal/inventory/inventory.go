// Package inventory reports when the VM of a Machine stops, starts or vanishes.
// MCM itself never looks at a VM again once the driver has made it.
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

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gauge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "inventory"

const (
	workers = 8
	// listTimeout bounds how long a VCD that does not answer can delay the next listing of all classes.
	listTimeout = time.Minute
	// listAll is the key of the periodic listing. Every other key is the name of a Machine whose VM is to be read.
	listAll = ""
)

// Config is what the loop runs on.
type Config struct {
	Store  *store.Store
	Driver *driver.Driver
	// Period is the usual time between two listings.
	Period time.Duration
	Frozen queue.Gate
	// Changed is called with the name of a Machine whose VM has changed its state.
	Changed func(machine string)
	Metrics prometheus.Registerer
}

// Loop lists the VMs, and queues each Machine whose VM the listing shows in a new state.
// A listing can lag or skip a VM, so nothing is reported until a direct read of the VM confirms it.
type Loop struct {
	*queue.Runner[string]
	Config
	listingAge *gauge.Clock

	mu sync.Mutex
	// notRunning holds, by the Machine's name, the confirmed state of each VM that is not on.
	notRunning map[string]driver.State
	// measured holds the classes that have a series in listingAge.
	measured map[string]bool
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config, notRunning: map[string]driver.State{}, measured: map[string]bool{}}
	l.listingAge = gauge.NewClock(config.Metrics, "mcm_vcd_inventory_age_seconds", "Time since the VMs of a class were last listed in full.", time.Since)
	l.Runner = queue.New(Name, workers, l.reconcile)
	// The first listing comes after a random delay. Otherwise all controllers of a restarted seed would ask VCD at the same moment.
	l.AddAfter(listAll, wait.Jitter(config.Period/10, 4))
	return l
}

// MachineChanged forgets a Machine that has gone.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if after == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.notRunning, before.Name)
	}
}

// ClassChanged forgets a class that has gone.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	if after == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.measured, before.Name)
		l.listingAge.Delete(before.Name)
	}
}

func (l *Loop) reconcile(ctx context.Context, key string) (time.Duration, error) {
	if key != listAll {
		return 0, l.readVM(ctx, key)
	}
	// The classes are listed at the same time, so that those of one VDC share a single query.
	var listings sync.WaitGroup
	for _, class := range l.Store.CachedClasses() {
		if api.Serves(class) {
			listings.Go(func() { l.queueChangedVMs(ctx, class) })
		}
	}
	listings.Wait()
	period := l.Store.Stretched(l.Period)
	return wait.Jitter(period*9/10, 0.2), nil
}

// queueChangedVMs lists the class's VMs, and queues the Machines of those that seem to have changed.
func (l *Loop) queueChangedVMs(ctx context.Context, class *v1alpha1.MachineClass) {
	states, err := l.list(ctx, class)

	l.mu.Lock()
	defer l.mu.Unlock()
	// If a class has never been listed, its age counts from the first attempt, so that an alert can fire.
	restartAge := err == nil || !l.measured[class.Name]
	if restartAge && l.Store.CachedClass(class.Name) != nil {
		l.measured[class.Name] = true
		l.listingAge.Set(class.Name, time.Now())
	}
	for machine, listed := range states {
		// A VM that is proved gone cannot come back, so it is not read again.
		if known := l.knownState(machine); listed != known && known != driver.Gone {
			l.Add(machine)
		}
	}
}

func (l *Loop) list(ctx context.Context, class *v1alpha1.MachineClass) (map[string]driver.State, error) {
	if why := l.Frozen(class.Name); why != nil {
		return nil, why
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	states, err := l.Driver.Inventory(ctx, class, l.Store.SecretOf(class))
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot list the class's VMs, so changes to them are noticed later", "class", class.Name)
	}
	return states, err
}

// readVM reads the VM of a Machine directly, and reports its state if that has changed.
func (l *Loop) readVM(ctx context.Context, name string) error {
	machine := l.Store.CachedMachine(name)
	if isLeaving(machine) {
		return nil
	}
	class := l.Store.CachedClass(machine.Spec.Class.Name)
	if class == nil {
		return nil
	}
	seen, err := l.Driver.Observe(ctx, machine, class, l.Store.SecretOf(class))
	if err != nil {
		return err
	}
	// If the Machine's deletion began during the read, a VM that is off or gone is no surprise.
	machine = l.Store.CachedMachine(name)
	if isLeaving(machine) {
		return nil
	}
	if changed := l.setState(name, seen.State); !changed {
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

func isLeaving(machine *v1alpha1.Machine) bool {
	return machine == nil || machine.DeletionTimestamp != nil
}

// knownState takes a VM to be on until a read has shown otherwise. It needs the lock to be held.
func (l *Loop) knownState(machine string) driver.State {
	return cmp.Or(l.notRunning[machine], driver.On)
}

func (l *Loop) setState(machine string, state driver.State) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	changed = l.knownState(machine) != state
	if state == driver.On {
		delete(l.notRunning, machine)
	} else {
		l.notRunning[machine] = state
	}
	return changed
}
