// Package boot reports in Events how far the VM of a Pending Machine has come. MCM says only, after 20 minutes,
// that the Machine has not joined. If its class asks for that, a Machine whose guest reports a failed boot is failed at once.
package boot

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "boot"

const (
	workers = 8
	// The failures of a pool's Machines are spaced out by this back-off. A MachineSet
	// replaces a failed Machine at once, so a bad image would otherwise keep VCD cloning.
	firstBackoff = time.Minute
	maxBackoff   = 10 * time.Minute
)

// Config is what the loop needs.
type Config struct {
	Store  *store.Store
	Driver *driver.Driver
	Nodes  corelisters.NodeLister
	// Period is how often the VM of a Pending Machine is read.
	Period time.Duration
	// Frozen says why the VMs of a class cannot be read now.
	Frozen queue.Gate
	// FailingFrozen says why no Machine of a class may be failed now.
	FailingFrozen queue.Gate
	// DryRun keeps the loop from failing any Machine.
	DryRun bool
}

// Loop follows each Pending Machine.
type Loop struct {
	*queue.Runner[string]
	Config
	events *events.Deduper

	// failing makes the workers take turns at failing a Machine, so that no two of them find a pool outside its back-off.
	failing     sync.Mutex
	poolBackoff *flowcontrol.Backoff

	mu       sync.Mutex
	progress map[string]progress
}

// progress is what was last seen of a Machine's VM.
type progress struct {
	description string
	// toolsMissing is true if the VM is on, but VMware Tools does not run.
	toolsMissing bool
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{
		Config:      config,
		events:      events.NewDeduper(config.Store, events.NeverRepeat),
		poolBackoff: flowcontrol.NewBackOff(firstBackoff, maxBackoff),
		progress:    map[string]progress{},
	}
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

func pending(machine *v1alpha1.Machine) bool {
	return machine != nil && machine.DeletionTimestamp == nil && machine.Status.CurrentStatus.Phase == v1alpha1.MachinePending
}

// poolOf names the Machine's MachineDeployment. A Machine that has none counts as a pool of its own.
func poolOf(machine *v1alpha1.Machine) string {
	return cmp.Or(machineutils.GetMachineDeploymentName(machine), machine.Name)
}

// MachineChanged begins to follow a Machine one period after it has become Pending, so that one which joins
// quickly costs no request. A Machine that has joined shows that its pool can boot, which ends the pool's back-off.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	switch {
	case pending(after) && !pending(before):
		l.AddAfter(after.Name, l.Period)
	case pending(before) && !pending(after):
		l.Add(before.Name)
		if after != nil && after.Status.CurrentStatus.Phase == v1alpha1.MachineRunning {
			l.poolBackoff.Reset(poolOf(after))
		}
	}
}

func (l *Loop) reconcile(ctx context.Context, name string) (time.Duration, error) {
	machine := l.Store.CachedMachine(name)
	if !pending(machine) {
		l.forget(name)
		return 0, nil
	}
	again := wait.Jitter(l.Period, 0.1)
	class := l.Store.CachedClass(machine.Spec.Class.Name)
	if class == nil || !api.Serves(class) {
		return again, nil
	}
	if l.Frozen(class.Name) != nil {
		return again, nil //nolint:nilerr // A freeze is no failure of this loop, and the safety loop has an Event for it.
	}

	secret := l.Store.SecretOf(class)
	vm, err := l.Driver.Observe(ctx, machine, class, secret)
	if err != nil {
		return 0, fmt.Errorf("read the VM: %w", err)
	}
	toolsRunning, err := l.Driver.ToolsRunning(ctx, machine, class, secret)
	if err != nil {
		return 0, fmt.Errorf("find out whether VMware Tools runs in the VM: %w", err)
	}
	node, _ := l.Nodes.Get(name) // The only possible error is that there is no Node.
	description := describe(vm, toolsRunning, node)
	l.setProgress(name, progress{description: description, toolsMissing: vm.State == driver.On && !toolsRunning})

	if vm.Failure == "" {
		l.events.Event(machine, Name, corev1.EventTypeNormal, "Booting", description)
		return again, nil
	}
	l.events.Event(machine, Name, corev1.EventTypeWarning, "BootFailed", description)
	spec, _ := api.DecodeProviderSpecFromMachineClass(class) // The class loop reports mistakes.
	if !spec.Repair.FailOnBootError {
		return again, nil
	}
	return again, l.failMachine(ctx, machine, vm.Failure)
}

// Progress describes what was last seen of a Pending Machine's VM. The description is empty until the VM has been read.
func (l *Loop) Progress(name string) (description string, toolsMissing bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.progress[name].description, l.progress[name].toolsMissing
}

func (l *Loop) setProgress(name string, seen progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.progress[name] = seen
}

func (l *Loop) forget(name string) {
	l.events.Forget(name)
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.progress, name)
}

// describe lists what is known of the VM, its guest and its Node, which may be nil.
func describe(vm driver.Observation, toolsRunning bool, node *corev1.Node) string {
	parts := []string{"The VM is " + string(vm.State)}
	if vm.State == driver.On {
		tools, address := "VMware Tools is not running", "it has no address"
		if toolsRunning {
			tools = "VMware Tools is running"
		}
		if vm.Address != "" {
			address = "its address is " + vm.Address
		}
		parts = append(parts, tools, address)
	}
	if len(vm.Phases) > 0 {
		parts = append(parts, fmt.Sprintf("the guest reports %q", strings.Join(vm.Phases, ", ")))
	}
	if vm.Failure != "" {
		parts = append(parts, fmt.Sprintf("the guest reports a failure: %q", vm.Failure))
	}
	// A Node that has registered may still wait for something, such as the cluster's network add-on.
	if ready := store.Readiness(node); ready.Type == corev1.NodeReady && ready.Status != corev1.ConditionTrue {
		parts = append(parts, fmt.Sprintf("its Node has registered, but is not Ready: %.300q", ready.Message))
	}
	return strings.Join(parts, "; ")
}

// failMachine fails a Machine whose guest has given up, so that it need not wait out its creation timeout.
// If it leaves the Machine alone, the Event BootFailed has still told of the failure.
func (l *Loop) failMachine(ctx context.Context, machine *v1alpha1.Machine, failure string) error {
	// A Machine whose Node is Ready works, whatever its guest says.
	node, err := l.Store.Node(ctx, machine.Name)
	if err != nil || store.Ready(node) {
		return err
	}
	nodeOptedOut := node != nil && api.RepairSwitchedOff(node.Annotations)
	optedOut := nodeOptedOut || api.RepairSwitchedOff(machine.Annotations)
	frozen := l.FailingFrozen(machine.Spec.Class.Name) != nil
	if optedOut || frozen || l.DryRun || machineutils.IsPreserved(machine) {
		return nil
	}

	l.failing.Lock()
	defer l.failing.Unlock()
	pool := poolOf(machine)
	if l.poolBackoff.IsInBackOffSinceUpdate(pool, time.Now()) {
		return nil
	}
	if err := l.Store.Refuse(ctx, machine, v1alpha1.MachineFailed, fmt.Sprintf("The guest reports that its boot has failed: %q", failure)); err != nil {
		return err
	}
	l.poolBackoff.GC()
	l.poolBackoff.Next(pool, time.Now())
	return nil
}
