// Package safety watches whether the two API servers and VCD can be reached,
// and freezes the work that depends on one that cannot.
package safety

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/options"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "safety"

// Dependency is something that work can depend on.
type Dependency string

// These dependencies are probed. Their values are labels of mcm_vcd_frozen.
const (
	Seed  Dependency = "seed"
	Shoot Dependency = "shoot"
	VCD   Dependency = "vcd"
)

func (d Dependency) displayName() string {
	if d == VCD {
		return "VCD"
	}
	return fmt.Sprintf("the %s's API server", d)
}

const (
	// workers is high enough that probes of a silent VCD do not delay those of the API servers.
	workers      = 16
	probeTimeout = 10 * time.Second
	// minProbeGap is the shortest time between two probes of an endpoint, whatever the flags say.
	minProbeGap = 200 * time.Millisecond
	// probeName is the Machine or Node that a probe asks for. It need not exist, since "not found" is an answer too.
	probeName = "safety-probe"
)

// endpoint is one thing to probe. VCD is probed for each class, since each can have its own address and login.
type endpoint struct {
	Dependency Dependency
	// Class is empty for an API server.
	Class string
}

// Loop probes each dependency. If it does not run, nothing is ever frozen.
type Loop struct {
	*queue.Runner[endpoint]
	store  *store.Store
	driver *driver.Driver
	// period is the time between probes while all is well, and threshold how long they must fail before
	// a freeze. Both come from the flags that also rule the freeze in MCM's library.
	period, threshold time.Duration
	frozenGauge       *prometheus.GaugeVec

	mu sync.Mutex
	// health leaves out the endpoints that are steady.
	health map[endpoint]health
	// answered holds the endpoints whose latest probe has succeeded.
	answered map[endpoint]bool
}

// New returns the loop.
func New(store *store.Store, driver *driver.Driver, settings options.SafetyOptions, metrics prometheus.Registerer) *Loop {
	l := &Loop{
		store:     store,
		driver:    driver,
		period:    max(settings.MachineSafetyAPIServerStatusCheckPeriod.Duration, minProbeGap),
		threshold: settings.MachineSafetyAPIServerStatusCheckTimeout.Duration,
		answered:  map[endpoint]bool{},
		health:    map[endpoint]health{},
		frozenGauge: promauto.With(metrics).NewGaugeVec(prometheus.GaugeOpts{
			Name: "mcm_vcd_frozen",
			Help: "1 while the work that needs this dependency (seed, shoot or vcd) is frozen, because it cannot be reached.",
		}, []string{"dependency"}),
	}
	l.Runner = queue.New(Name, workers, l.reconcile)
	l.Add(endpoint{Dependency: Seed})
	if store.Target != nil {
		l.Add(endpoint{Dependency: Shoot})
	}
	l.updateGauge()
	return l
}

// ClassChanged begins or ends the probes of the class's VCD.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	if after == nil {
		l.Add(endpoint{VCD, before.Name})
	} else if before == nil || before.Generation != after.Generation {
		l.Add(endpoint{VCD, after.Name})
	}
}

// SecretChanged probes with the new credentials at once.
func (l *Loop) SecretChanged(before, after *corev1.Secret) {
	for _, name := range l.store.ClassesAffectedBy(before, after) {
		l.Add(endpoint{VCD, name})
	}
}

func (l *Loop) reconcile(ctx context.Context, e endpoint) (time.Duration, error) {
	before, _ := l.healthOf(e)
	var class *v1alpha1.MachineClass
	if e.Dependency == VCD {
		class = l.store.CachedClass(e.Class)
		if class == nil || !api.Serves(class) {
			l.setHealth(e, health{}, false)
			return 0, nil
		}
		if !l.store.HasVCDAddress(class) {
			// VCD cannot be asked. It does not count as answering, and is neither frozen nor thawed.
			l.setHealth(e, before, false)
			return wait.Jitter(l.period, 0.1), nil
		}
	}

	// While all is well, an answer from this period will do, so the classes of one login share a probe.
	maxAge := minProbeGap
	if before.steady() {
		maxAge = l.period * 9 / 10
	}
	failure := l.probe(ctx, e, class, maxAge)
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}

	after := before.next(failure == nil, time.Now(), l.threshold)
	l.setHealth(e, after, failure == nil)
	if after.frozen != before.frozen {
		l.recordChange(ctx, e, failure)
	}

	if after.steady() {
		return wait.Jitter(l.period, 0.1), nil
	}
	// Several probes must fit into the threshold. The jitter keeps a hundred clusters from returning to VCD at the same moment.
	return wait.Jitter(max(l.threshold/5, minProbeGap), 0.5), nil
}

// probe returns why the endpoint cannot be reached, or nil. Only VCD needs the class and maxAge.
func (l *Loop) probe(ctx context.Context, e endpoint, class *v1alpha1.MachineClass, maxAge time.Duration) (err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	switch e.Dependency {
	case Seed:
		_, err = l.store.Machine(ctx, probeName)
	case Shoot:
		_, err = l.store.Node(ctx, probeName)
	case VCD:
		err = l.driver.Ping(ctx, class, l.store.SecretOf(class), maxAge)
	default:
	}
	return err
}

// healthOf also reports whether the endpoint's latest probe has succeeded.
func (l *Loop) healthOf(e endpoint) (h health, answered bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.health[e], l.answered[e]
}

func (l *Loop) setHealth(e endpoint, h health, answered bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Zero values are left out, so that nothing stays behind of a class that is gone.
	delete(l.health, e)
	delete(l.answered, e)
	if !h.steady() {
		l.health[e] = h
	}
	if answered {
		l.answered[e] = true
	}
	l.updateGauge()
}
