// Package endpoint keeps the endpoints that classes ask for, and holds back the drain of a Machine until it has left its endpoint.
//
// Each class lists its endpoint in a ledger, and a finalizer keeps the class until that ledger is empty. This
// loop decides when to sync an endpoint, and reports the outcome. The work in VCD is done by internal/endpoint.
package endpoint

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/endpoint"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "endpoint"

const (
	workers = 4
	// batchDelay lets the Machines of one wave share a change of the members.
	batchDelay = time.Second
	// period is how soon an endpoint that somebody has edited in VCD is put right.
	period = 5 * time.Minute
	// soon is the period while a Machine lacks an address, or a class cannot be served.
	soon = 30 * time.Second
	// leavingRetry takes the place of the back-off while a drain waits for the endpoint.
	leavingRetry = 10 * time.Second
)

// These keys stand for jobs. Every other key is the name of an endpoint, which cannot hold a slash.
const (
	updateClasses = "/classes"
	findOrphans   = "/orphans"
)

var ledger = store.Ledger{Annotation: api.AnnotationEndpoints, Finalizer: api.FinalizerEndpoint}

// Config is what the loop runs on.
type Config struct {
	Store  *store.Store
	Driver *driver.Driver
	// Paused stops all work on an endpoint while it is shut for any of its classes.
	Paused queue.Gate
	// Frozen keeps a class's login from being used. Another class of the same endpoint may still have one that works.
	Frozen queue.Gate
	// ShootFrozen says whether the target cluster cannot be reached. It stops nothing.
	ShootFrozen queue.Gate

	// LeaveTimeout is how long a drain waits for its Machine to be taken out of the endpoint.
	LeaveTimeout time.Duration
	// Wake is called for a Machine whose drain has waited, and may now begin.
	Wake func(*v1alpha1.Machine)

	Orphans OrphanRules
	Metrics prometheus.Registerer
}

// Loop has a key for each endpoint, and not for each class, so that only one worker at a time changes an endpoint.
type Loop struct {
	*queue.Runner[string]
	Config
	events     *events.Deduper
	members    *prometheus.GaugeVec
	departures departures
	orphans    orphans
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config, events: events.NewDeduper(config.Store, events.KeepVisible)}
	l.departures.started = time.Now()
	l.members = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "mcm_vcd_endpoint_members", Help: "The number of machines that an endpoint leads to.",
	}, []string{"endpoint", "address"})
	config.Metrics.MustRegister(l.members)
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

// Run works until ctx ends.
func (l *Loop) Run(ctx context.Context) {
	l.AddAfter(findOrphans, l.Orphans.Period)
	l.Runner.Run(ctx)
}

// ClassChanged updates the class at every change, because MCM can drop our finalizer when it writes a class from its cache.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	l.Add(updateClasses)
	l.orphans.endRest()
	if after == nil {
		l.events.Forget(before.Name)
	}
	if before != nil && after != nil && !affectsEndpoints(before, after) {
		return
	}
	for _, class := range []*v1alpha1.MachineClass{before, after} {
		if class != nil {
			l.Add(endpoint.NamesOf(class)...)
		}
	}
}

func affectsEndpoints(before, after *v1alpha1.MachineClass) bool {
	// The loop's own writes to a ledger need no further sync, but the loss of an entry does.
	lostEntry := before.Annotations[ledger.Annotation] != "" && after.Annotations[ledger.Annotation] == ""
	return lostEntry || before.UID != after.UID || before.Generation != after.Generation || !before.DeletionTimestamp.Equal(after.DeletionTimestamp)
}

// SecretChanged retries the endpoints that may have failed because of the Secret's old data.
func (l *Loop) SecretChanged(before, after *corev1.Secret) {
	for _, name := range l.Store.ClassesAffectedBy(before, after) {
		l.queueEndpointsOf(name)
	}
}

// MachineChanged queues the endpoints that the Machine may have joined or left.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if !endpoint.Affects(before, after) {
		return
	}
	for _, machine := range []*v1alpha1.Machine{before, after} {
		if machine != nil {
			l.queueEndpointsOf(machine.Spec.Class.Name)
		}
	}
}

func (l *Loop) queueEndpointsOf(className string) {
	if class := l.Store.CachedClass(className); class != nil {
		for _, name := range endpoint.NamesOf(class) {
			l.AddAfter(name, batchDelay)
		}
	}
}

func (l *Loop) reconcile(ctx context.Context, key string) (time.Duration, error) {
	switch key {
	case updateClasses:
		return 0, l.updateClasses(ctx)
	case findOrphans:
		l.findOrphans(ctx)
		return l.Orphans.Period, nil
	}

	// A wait asks only the caches, since it is repeated every few seconds.
	if why := l.frozen(classesOf(key, l.Store.CachedClasses())); why != nil {
		l.departures.setObstacle(key, why)
		return queue.FrozenRetry, nil
	}
	list, err := l.Store.API.MachineClasses(l.Store.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	var classes []*v1alpha1.MachineClass
	for i := range list.Items {
		classes = append(classes, &list.Items[i])
	}
	if len(classesOf(key, classes)) == 0 {
		l.forget(key)
		return 0, l.deleteIfOrphan(ctx, key, classes)
	}
	l.orphans.forget(key)
	return l.sync(ctx, key, classes)
}

// classesOf returns those of the classes that name or list the endpoint.
func classesOf(name string, classes []*v1alpha1.MachineClass) []*v1alpha1.MachineClass {
	return slices.DeleteFunc(slices.Clone(classes), func(class *v1alpha1.MachineClass) bool { return !slices.Contains(endpoint.NamesOf(class), name) })
}

// frozen returns why nothing can be done for an endpoint with these classes, or nil.
func (l *Loop) frozen(classes []*v1alpha1.MachineClass) (why error) {
	anyOpen := false
	for _, class := range classes {
		if paused := l.Paused(class.Name); paused != nil {
			return paused
		}
		shut := l.Frozen(class.Name)
		anyOpen, why = anyOpen || shut == nil, cmp.Or(why, shut)
	}
	if anyOpen {
		return nil
	}
	return why
}

func (l *Loop) sync(ctx context.Context, name string, classes []*v1alpha1.MachineClass) (time.Duration, error) {
	own := classesOf(name, classes)
	if l.frozen(own) != nil {
		return queue.FrozenRetry, nil //nolint:nilerr // A freeze is no failure, and the safety loop has reported it.
	}
	result, err := l.Driver.SyncEndpoint(ctx, endpoint.Request{
		Name: name, Classes: classes, SecretOf: l.Store.SecretOf, Frozen: l.Frozen, TargetDown: l.ShootFrozen("") != nil,
		EditLedger: func(ctx context.Context, class string, edit func(*v1alpha1.MachineClass) (string, error)) error {
			return l.Store.EditLedger(ctx, class, ledger, edit)
		},
		Waiting: func(what string) { l.reportWait(name, own, what) },
	})
	if ctx.Err() != nil {
		return 0, ctx.Err() // The controller is stopping, which is not worth an Event.
	}
	l.report(name, own, result, err)
	stillLeaving := l.releaseDrains(name, own, result.Left, err)

	switch {
	case err != nil && stillLeaving:
		klog.FromContext(ctx).Error(err, "Cannot sync the endpoint, for which a drain waits")
		return leavingRetry, nil
	case result.Removed && err == nil:
		l.forget(name)
		return 0, nil
	case stillLeaving || result.AddressMissing || len(result.Refusals) > 0:
		return soon, err
	}
	return wait.Jitter(period, 0.1), err
}

func (l *Loop) forget(name string) {
	l.members.DeletePartialMatch(prometheus.Labels{"endpoint": name})
	l.departures.forget(name)
}

// updateClasses makes each class's finalizer, and the annotation that shows its address, agree with its ledger.
func (l *Loop) updateClasses(ctx context.Context) (failures error) {
	for _, class := range l.Store.CachedClasses() {
		l.reportUnreadableLedger(class)
		failures = errors.Join(failures, l.Store.WriteCachedLedger(ctx, class, ledger, class.Annotations[ledger.Annotation]), l.showAddress(ctx, class))
	}
	return failures
}
