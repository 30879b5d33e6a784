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

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "safety"

// Dependency is something that work can depend on.
type Dependency string

// The dependencies, as the metric names them.
const (
	Seed  Dependency = "seed"
	Shoot Dependency = "shoot"
	VCD   Dependency = "vcd"
)

func (d Dependency) title() string {
	if d == VCD {
		return "VCD"
	}
	return fmt.Sprintf("the %s's API server", d)
}

const (
	// workers keeps a silent VCD from delaying the probes of the API servers.
	workers      = 16
	probeTimeout = 10 * time.Second
	minProbeGap  = 200 * time.Millisecond
	// probeName is asked for in the knowledge that it does not exist.
	probeName = "safety-probe"
)

// subject is one thing to probe. Each class has a VCD, and a login, of its own.
type subject struct {
	Dependency Dependency
	Class      string
}

// Loop probes each dependency. If it does not run, nothing is ever frozen.
type Loop struct {
	*queue.Runner[subject]
	store  *store.Store
	driver *driver.Driver
	// period and patience are those of the library's own freeze.
	period, patience time.Duration
	frozenGauge      *prometheus.GaugeVec

	mu     sync.Mutex
	health map[subject]health
	// answering holds the classes whose VCD answered the latest probe.
	answering map[string]bool
}

// New returns the loop.
func New(store *store.Store, driver *driver.Driver, settings options.SafetyOptions, metrics prometheus.Registerer) *Loop {
	l := &Loop{
		store:     store,
		driver:    driver,
		period:    max(settings.MachineSafetyAPIServerStatusCheckPeriod.Duration, minProbeGap),
		patience:  settings.MachineSafetyAPIServerStatusCheckTimeout.Duration,
		answering: map[string]bool{},
		health:    map[subject]health{},
		frozenGauge: promauto.With(metrics).NewGaugeVec(prometheus.GaugeOpts{
			Name: "mcm_vcd_frozen",
			Help: "1 while the work that needs this dependency (seed, shoot or vcd) is frozen, because it cannot be reached.",
		}, []string{"dependency"}),
	}
	l.Runner = queue.New(Name, workers, l.reconcile)
	l.Add(subject{Dependency: Seed})
	if store.Target != nil {
		l.Add(subject{Dependency: Shoot})
	}
	l.publish()
	return l
}

// ClassChanged begins or ends the probes of the class's VCD.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	if after == nil {
		l.Add(subject{VCD, before.Name})
	} else if before == nil || before.Generation != after.Generation {
		l.Add(subject{VCD, after.Name})
	}
}

// SecretChanged tries new credentials at once.
func (l *Loop) SecretChanged(before, after *corev1.Secret) {
	for _, name := range l.store.ClassesAffectedBy(before, after) {
		l.Add(subject{VCD, name})
	}
}

func (l *Loop) reconcile(ctx context.Context, s subject) (time.Duration, error) {
	class := l.store.CachedClass(s.Class)
	if s.Dependency == VCD && (class == nil || !api.Serves(class)) {
		l.set(s, health{}, false)
		return 0, nil
	}
	l.mu.Lock()
	before := l.health[s]
	l.mu.Unlock()
	if s.Dependency == VCD && !l.store.HasVCDAddress(class) {
		// VCD cannot be asked, so it neither counts as answering nor is frozen or thawed.
		l.set(s, before, false)
		return wait.Jitter(l.period, 0.1), nil
	}
	// While all is well, the classes of one login share a probe in each period.
	maxAge := minProbeGap
	if before == (health{}) {
		maxAge = l.period * 9 / 10
	}
	failure := l.probe(ctx, s, class, maxAge)
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}

	after := before.next(failure == nil, time.Now(), l.patience)
	l.set(s, after, failure == nil)
	if after.frozen != before.frozen {
		l.announce(ctx, s, failure)
	}

	// The jitter keeps a hundred clusters from returning to VCD at the same moment.
	if after == (health{}) {
		return wait.Jitter(l.period, 0.1), nil
	}
	return wait.Jitter(max(l.patience/5, minProbeGap), 0.5), nil
}

func (l *Loop) probe(ctx context.Context, s subject, class *v1alpha1.MachineClass, maxAge time.Duration) (err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	switch s.Dependency {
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
