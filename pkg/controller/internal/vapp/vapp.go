// Package vapp removes the vApps that the provider has made, once no class or Machine uses them.
//
// Each class lists its vApps in a ledger, and a finalizer keeps the class until that ledger is empty.
// This loop decides when to look, and writes the ledger. The work in VCD is done by internal/vapp.
package vapp

import (
	"context"
	"errors"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "vapp"

const (
	workers     = 4
	sweepPeriod = 10 * time.Minute
)

var ledger = store.Ledger{Annotation: api.AnnotationVApps, Finalizer: api.FinalizerCleanup}

// job is a key of the queue. It stands for a sync of the class's ledger or, if Sweep
// is set, for a search of the class's VDC for the empty vApps of Machines that are gone.
type job struct {
	Class string
	Sweep bool
}

// Config is what the loop runs on.
type Config struct {
	Store  *store.Store
	Driver *driver.Driver
	Frozen queue.Gate
}

// Loop keeps each class's ledger of vApps, and its finalizer, up to date.
type Loop struct {
	*queue.Runner[job]
	Config
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config}
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

// ClassChanged queues all classes, since one may have to take over another's vApp. It does so for every
// change, because MCM can drop our finalizer when it writes a class from its cache, and the loop must restore it.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	l.addAllClasses()
	if before == nil {
		l.Add(job{Class: after.Name, Sweep: true})
	}
}

// SecretChanged retries at once what may have failed with the old credentials.
func (l *Loop) SecretChanged(before, after *corev1.Secret) {
	for _, name := range l.Store.ClassesAffectedBy(before, after) {
		l.Add(job{Class: name})
	}
}

// MachineChanged queues the classes concerned when a Machine enters or leaves a vApp or a class.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	changedClass := before != nil && after != nil && before.Spec.Class != after.Spec.Class
	switch {
	case after == nil || changedClass:
		l.addAllClasses()
	case before == nil || before.Annotations[api.AnnotationPlacement] != after.Annotations[api.AnnotationPlacement]:
		// If this changes the class's ledger, ClassChanged queues the other classes.
		l.Add(job{Class: after.Spec.Class.Name})
	}
}

func (l *Loop) addAllClasses() {
	for _, class := range l.Store.CachedClasses() {
		l.Add(job{Class: class.Name})
	}
}

func (l *Loop) reconcile(ctx context.Context, j job) (time.Duration, error) {
	class := l.Store.CachedClass(j.Class)
	switch {
	case class == nil:
		return 0, nil
	case j.Sweep && !api.Serves(class):
		return 0, nil
	case l.Frozen(class.Name) != nil:
		// The finalizer follows the ledger even now, so that an operator can release the class by removing the annotation.
		return queue.FrozenRetry, l.Store.WriteCachedLedger(ctx, class, ledger, class.Annotations[ledger.Annotation])
	case j.Sweep:
		return sweepPeriod, l.Driver.SweepVApps(ctx, class, l.Store.SecretOf(class))
	}

	// The driver returns the right ledger even with an error, so it is always written.
	vApps, err := l.Driver.TendVApps(ctx, class, l.Store.SecretOf(class))
	if err != nil && ctx.Err() == nil {
		l.Store.Eventf(class, corev1.EventTypeWarning, "VAppNotRemoved",
			"Cannot clean up the class's vApps: %v; to leave them in VCD instead, remove annotation %s", err, ledger.Annotation)
	}
	return 0, errors.Join(err, l.Store.WriteCachedLedger(ctx, class, ledger, vApps))
}
