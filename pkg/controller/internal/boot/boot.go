// Package boot says where a Pending Machine stands, of which MCM says only, after
// 20 minutes, that it has not joined.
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

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "boot"

const (
	workers = 8
	// A MachineSet replaces a failed Machine at once, so a bad image would otherwise keep VCD cloning.
	firstBackoff = time.Minute
	maxBackoff   = 10 * time.Minute
)

// Config is what the loop runs on.
type Config struct {
	Store  *store.Store
	Driver *driver.Driver
	Nodes  corelisters.NodeLister
	// Period is how often the VM of a Pending Machine is read.
	Period time.Duration
	// Frozen gates the reads, and FailingFrozen the failing of a Machine.
	Frozen, FailingFrozen queue.Gate
	DryRun                bool
}

// Loop follows each Pending Machine.
type Loop struct {
	*queue.Runner[string]
	Config

	// mu also makes the workers take turns at failing a Machine.
	mu    sync.Mutex
	told  map[string]progress
	pools *flowcontrol.Backoff
}

// progress is what was last seen of a Machine's VM.
type progress struct {
	message      string
	toolsMissing bool
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config, told: map[string]progress{}, pools: flowcontrol.NewBackOff(firstBackoff, maxBackoff)}
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

func pending(machine *v1alpha1.Machine) bool {
	return machine != nil && machine.DeletionTimestamp == nil && machine.Status.CurrentStatus.Phase == v1alpha1.MachinePending
}

// poolOf takes a Machine without a deployment for a pool of its own.
func poolOf(machine *v1alpha1.Machine) string {
	return cmp.Or(machineutils.GetMachineDeploymentName(machine), machine.Name)
}

// MachineChanged begins to follow a Machine after one period, so that one that joins quickly costs no request.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	switch {
	case pending(after) && !pending(before):
		l.AddAfter(after.Name, l.Period)
	case pending(before) && !pending(after):
		l.Add(before.Name)
		if after != nil && after.Status.CurrentStatus.Phase == v1alpha1.MachineRunning {
			l.pools.Reset(poolOf(after))
		}
	}
}

func (l *Loop) reconcile(ctx context.Context, name string) (time.Duration, error) {
	machine := l.Store.CachedMachine(name)
	if !pending(machine) {
		l.news(name, progress{})
		return 0, nil
	}
	again := wait.Jitter(l.Period, 0.1)
	class := l.Store.CachedClass(machine.Spec.Class.Name)
	if class == nil || !api.Serves(class) || l.Frozen(class.Name) != nil {
		return again, nil //nolint:nilerr // A freeze is announced by the safety loop.
	}

	secret := l.Store.SecretOf(class)
	seen, err := l.Driver.Observe(ctx, machine, class, secret)
	if err != nil {
		return 0, fmt.Errorf("read the VM: %w", err)
	}
	tools, err := l.Driver.ToolsRunning(ctx, machine, class, secret)
	if err != nil {
		return 0, fmt.Errorf("list the VM: %w", err)
	}
	node, _ := l.Nodes.Get(name) // absence is the only error
	if message := describe(seen, tools, node); l.news(name, progress{message, seen.State == driver.On && !tools}) {
		eventType, reason := corev1.EventTypeNormal, "Booting"
		if seen.Failure != "" {
			eventType, reason = corev1.EventTypeWarning, "BootFailed"
		}
		l.Store.Event(machine, eventType, reason, message)
	}

	if spec, _ := api.DecodeProviderSpecFromMachineClass(class); seen.Failure != "" && spec.Repair.FailOnBootError {
		err = l.fail(ctx, machine, seen.Failure)
	}
	return again, err
}

// Progress describes what was last seen of a Pending Machine's VM, if it has been read yet.
func (l *Loop) Progress(name string) (description string, toolsMissing bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.told[name].message, l.told[name].toolsMissing
}

// news reports whether what is seen differs from the Machine's last progress.
func (l *Loop) news(name string, seen progress) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	differs := l.told[name] != seen
	if l.told[name] = seen; seen == (progress{}) {
		delete(l.told, name)
	}
	return differs
}

func describe(seen driver.Observation, tools bool, node *corev1.Node) string {
	parts := []string{"The VM is " + string(seen.State)}
	if seen.State == driver.On {
		parts = append(parts, "VMware Tools is not running", "it has no address")
		if tools {
			parts[1] = "VMware Tools is running"
		}
		if seen.Address != "" {
			parts[2] = "its address is " + seen.Address
		}
	}
	if len(seen.Phases) > 0 {
		parts = append(parts, fmt.Sprintf("the guest reports %q", strings.Join(seen.Phases, ", ")))
	}
	if seen.Failure != "" {
		parts = append(parts, fmt.Sprintf("the guest reports a failure: %q", seen.Failure))
	}
	if node != nil {
		// A Node that has joined still waits, as for the cluster's network add-on.
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue {
				parts = append(parts, fmt.Sprintf("its Node has registered, but is not Ready: %.300q", condition.Message))
			}
		}
	}
	return strings.Join(parts, "; ")
}

// fail ends the wait of a Machine whose guest has given up. The Node stays the
// authority: one that is Ready is not failed, whatever its guest says.
func (l *Loop) fail(ctx context.Context, machine *v1alpha1.Machine, failure string) error {
	node, err := l.Store.Node(ctx, machine.Name)
	if err != nil || store.Ready(node) {
		return err
	}
	exempt := api.RepairSwitchedOff(machine.Annotations) || node != nil && api.RepairSwitchedOff(node.Annotations)
	if exempt || l.DryRun || machineutils.IsPreserved(machine) || l.FailingFrozen(machine.Spec.Class.Name) != nil {
		return nil // The Event has told of the failure, and a freeze is announced elsewhere.
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	pool := poolOf(machine)
	if l.pools.IsInBackOffSinceUpdate(pool, time.Now()) {
		return nil
	}
	if err := l.Store.Refuse(ctx, machine, v1alpha1.MachineFailed, fmt.Sprintf("The guest reports that its boot has failed: %q", failure)); err != nil {
		return err
	}
	l.pools.GC()
	l.pools.Next(pool, time.Now())
	return nil
}
