// Package repair tries to bring a node back, by powering its VM on or resetting it, before MCM replaces it.
// It also holds that replacement off while it would be of no use, and hastens it when the VM is gone.
//
// Start with reconcile.go, which observes, decides and acts. The rules are in decide.go, and the hold is in hold.go.
package repair

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	machinelisters "github.com/gardener/machine-controller-manager/pkg/client/listers/machine/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "repair"

// workers is high because each worker waits for its task in VCD, and a whole pool can be off at once.
const workers = 32

// Settings are the values of the --repair flags. A class can override the first three.
type Settings struct {
	Enabled    bool
	ResetAfter time.Duration
	Attempts   int

	ForgetAfter         time.Duration
	MaxConcurrentResets int
	DryRun              bool
}

// Config is what the loop needs. The loop cannot run without a target cluster.
type Config struct {
	Settings
	Store       *store.Store
	Driver      *driver.Driver
	Nodes       corelisters.NodeLister
	NodesSynced cache.InformerSynced
	Deployments machinelisters.MachineDeploymentLister

	// Frozen says why no VM of a class may be repaired now.
	Frozen queue.Gate
	// Unreplaceable says why no new VM of a class could be made now.
	Unreplaceable queue.Gate
	// Wake makes MCM look at a Machine whose HealthClock has changed.
	Wake    func(*v1alpha1.Machine)
	Metrics prometheus.Registerer
}

// Loop repairs Machines. The keys of both its queues are the names of Machines.
type Loop struct {
	Config
	repairQueue *queue.Runner[string]
	// holdQueue follows the Machines whose replacement is held. It has its own worker, so that it never waits for VCD.
	holdQueue    *queue.Runner[string]
	events       *events.Deduper
	repairsTotal *prometheus.CounterVec
	started      time.Time

	mu     sync.Mutex
	states map[string]machineState
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{
		Config:  config,
		events:  events.NewDeduper(config.Store, events.NeverRepeat),
		started: time.Now(),
		states:  map[string]machineState{},
	}
	l.repairsTotal = promauto.With(config.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "mcm_vcd_repairs_total",
		Help: "Repairs, by action (power_on, reset or replace) and result (done or failed).",
	}, []string{"action", "result"})
	// Every series starts at zero. One that first appeared with a value of 8 would show no increase, and so raise no alert.
	for _, each := range []action{powerOn, reset, replace} {
		l.repairsTotal.WithLabelValues(string(each), "done")
		l.repairsTotal.WithLabelValues(string(each), "failed")
	}
	l.repairQueue = queue.New(Name, workers, l.reconcile)
	l.holdQueue = queue.New(Name+"_holds", 1, l.reconcileHold)
	return l
}

// Run works until ctx ends.
func (l *Loop) Run(ctx context.Context) {
	// Before the cache is filled, every Node would seem to be missing.
	if !cache.WaitForCacheSync(ctx.Done(), l.NodesSynced) {
		return
	}
	var runners sync.WaitGroup
	runners.Go(func() { l.repairQueue.Run(ctx) })
	runners.Go(func() { l.holdQueue.Run(ctx) })
	runners.Wait()
}

func (l *Loop) enqueue(name string) {
	l.repairQueue.Add(name)
	l.holdQueue.Add(name)
}

// VMChanged queues the Machine whose VM has changed its state. The loop then reads that VM even if its Node has not joined yet.
func (l *Loop) VMChanged(name string) {
	l.updateState(name, func(state *machineState) { state.vmChanged = true })
	l.enqueue(name)
}

// MachineChanged queues the Machine.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if after == nil {
		after = before
	}
	l.enqueue(after.Name)
}

// NodeChanged queues the Machine of a Node whose readiness or annotations have changed. It ignores heartbeats.
func (l *Loop) NodeChanged(before, after *corev1.Node) {
	if after == nil {
		return
	}
	if before == nil || store.Ready(before) != store.Ready(after) {
		var downSince time.Time
		if !store.Ready(after) {
			downSince = store.Readiness(after).LastTransitionTime.Time
		}
		l.updateState(after.Name, func(state *machineState) { state.downSince = downSince })
		l.enqueue(after.Name)
	} else if !maps.Equal(before.Annotations, after.Annotations) {
		l.enqueue(after.Name)
	}
}

// ClassChanged queues the class's Machines, since their settings or their pause may have changed.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	if before == nil || after == nil {
		return
	}
	for _, machine := range l.Store.CachedMachines() {
		if machine.Spec.Class.Name == after.Name {
			l.enqueue(machine.Name)
		}
	}
}
