// Package repair tries to bring a node back, by powering its VM on or resetting
// it, before MCM replaces it. It also decides when that replacement is held off,
// and when it need not wait.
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

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "repair"

const (
	// workers is high because each waits for its task, and a whole pool can be off at once.
	workers = 32
	// waitingPeriod is how often a repair that must wait for others asks again.
	waitingPeriod = 5 * time.Second
)

// Settings are the flags. A class can override the first three.
type Settings struct {
	Enabled    bool
	ResetAfter time.Duration
	Attempts   int

	ForgetAfter         time.Duration
	MaxConcurrentResets int
	DryRun              bool
}

// Config is what the loop runs on. It needs a target cluster.
type Config struct {
	Settings
	Store       *store.Store
	Driver      *driver.Driver
	Nodes       corelisters.NodeLister
	NodesSynced cache.InformerSynced
	Deployments machinelisters.MachineDeploymentLister

	// Frozen gates repairs, and Unreplaceable says why no new VM could be made now.
	Frozen, Unreplaceable queue.Gate
	// Wake makes MCM look at a Machine whose HealthClock has changed.
	Wake    func(*v1alpha1.Machine)
	Metrics prometheus.Registerer
}

// Loop repairs one Machine for each key.
type Loop struct {
	queue *queue.Runner[string]
	Config
	// holds follows the Machines whose replacement is held, without asking VCD.
	holds   *queue.Runner[string]
	repairs *prometheus.CounterVec
	started time.Time

	mu    sync.Mutex
	notes map[string]note
}

// note is what is remembered of an ailing Machine, and may be lost in a restart.
type note struct {
	// blocked is when its repair was last seen to be frozen.
	blocked time.Time
	// excused is when something other than a hang last explained the Node's being down.
	excused time.Time
	// down is when the Node ceased to be Ready. Its own time starts anew between False and Unknown.
	down time.Time
	// claimedUntil counts it as being reset until the cache shows that in its history.
	claimedUntil time.Time
	// suspect is set once the inventory has seen its VM change.
	suspect bool
	// told and held are the latest Events on the repair, and on the replacement.
	told, held string
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config, started: time.Now(), notes: map[string]note{}}
	l.repairs = promauto.With(config.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "mcm_vcd_repairs_total",
		Help: "Repairs, by action (power_on, reset or replace) and result (done or failed).",
	}, []string{"action", "result"})
	l.queue = queue.New(Name, workers, l.reconcile)
	l.holds = queue.New(Name+"_holds", 1, l.reconcileHold)
	return l
}

// Run works until ctx ends.
func (l *Loop) Run(ctx context.Context) {
	// Until then every Node would seem to be missing.
	if !cache.WaitForCacheSync(ctx.Done(), l.NodesSynced) {
		return
	}
	var runners sync.WaitGroup
	runners.Go(func() { l.queue.Run(ctx) })
	runners.Go(func() { l.holds.Run(ctx) })
	runners.Wait()
}

// VMChanged looks at the Machine of that name, even one that is too new to be read otherwise.
func (l *Loop) VMChanged(name string) {
	l.amend(name, func(n *note) { n.suspect = true })
	l.add(name)
}

func (l *Loop) add(name string) {
	l.queue.Add(name)
	l.holds.Add(name)
}

// MachineChanged looks at the Machine.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if after == nil {
		after = before
	}
	l.add(after.Name)
}

// NodeChanged ignores heartbeats.
func (l *Loop) NodeChanged(before, after *corev1.Node) {
	switch {
	case after == nil:
	case before == nil || store.Ready(before) != store.Ready(after):
		l.amend(after.Name, func(n *note) {
			if n.down = (time.Time{}); !store.Ready(after) {
				n.down = store.Readiness(after).LastTransitionTime.Time
			}
		})
		l.add(after.Name)
	case !maps.Equal(before.Annotations, after.Annotations):
		l.add(after.Name)
	}
}

// ClassChanged looks at the class's Machines, whose settings or pause may have changed.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	if before == nil || after == nil {
		return
	}
	for _, machine := range l.Store.CachedMachines() {
		if machine.Spec.Class.Name == after.Name {
			l.add(machine.Name)
		}
	}
}

func (l *Loop) reconcile(ctx context.Context, name string) (time.Duration, error) {
	p := l.patient(l.Store.CachedMachine(name))
	if p == nil {
		l.amend(name, func(n *note) { *n = note{} })
		return 0, nil
	}

	if p.healthy() {
		return l.convalesce(ctx, p)
	}
	return l.treat(ctx, p)
}

func (l *Loop) noteOn(name string) note { return l.amend(name, func(*note) {}) }

// amend edits the note on a Machine, and returns it as it was.
func (l *Loop) amend(name string, edit func(*note)) note {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.notes[name]
	after := before
	edit(&after)
	if l.notes[name] = after; after == (note{}) {
		delete(l.notes, name)
	}
	return before
}

// tell records an Event, unless it is the one that the Machine got last.
func (l *Loop) tell(p *patient, eventType, reason, message string) {
	if l.amend(p.Name, func(n *note) { n.told = message }).told != message {
		l.Store.Event(p.Machine, eventType, reason, message)
	}
}
