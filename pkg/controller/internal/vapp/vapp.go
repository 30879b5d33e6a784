// Package vapp removes the vApps that the provider made once nothing names them
// any more. A class that has had VMs is held by a finalizer until then.
package vapp

import (
	"context"
	"errors"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "vapp"

const (
	workers     = 4
	sweepPeriod = 10 * time.Minute
)

// job is the work on one class: tending its shared vApps, or sweeping its VDC for empty ones.
type job struct {
	Class string
	Sweep bool
}

// Loop keeps each class's list of vApps, and its finalizer, true.
type Loop struct {
	*queue.Runner[job]
	store  *store.Store
	driver *driver.Driver
	frozen queue.Gate
}

// New returns the loop.
func New(store *store.Store, driver *driver.Driver, frozen queue.Gate) *Loop {
	l := &Loop{store: store, driver: driver, frozen: frozen}
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

// ClassChanged looks at all classes, since they hand vApps over to each other.
// It also sees MCM overwrite the finalizers from its cache, and restores ours.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	l.addAll()
	if before == nil {
		l.Add(job{Class: after.Name, Sweep: true})
	}
}

// SecretChanged retries at once what old credentials could not do.
func (l *Loop) SecretChanged(before, after *corev1.Secret) {
	for _, name := range l.store.ClassesAffectedBy(before, after) {
		l.Add(job{Class: name})
	}
}

// MachineChanged reacts when a Machine enters or leaves a vApp or a class.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	switch {
	case after == nil || before != nil && before.Spec.Class != after.Spec.Class:
		l.addAll()
	case before == nil || before.Annotations[api.AnnotationPlacement] != after.Annotations[api.AnnotationPlacement]:
		// The other classes hear of it if this one's list changes.
		l.Add(job{Class: after.Spec.Class.Name})
	}
}

func (l *Loop) addAll() {
	for _, class := range l.store.CachedClasses() {
		l.Add(job{Class: class.Name})
	}
}

func (l *Loop) reconcile(ctx context.Context, j job) (time.Duration, error) {
	class := l.store.CachedClass(j.Class)
	switch {
	case class == nil || j.Sweep && !api.Serves(class):
		return 0, nil
	case l.frozen(class.Name) != nil:
		// The finalizer still follows the list, so that an operator can let the class go.
		return queue.FrozenRetry, l.write(ctx, class, class.Annotations[api.AnnotationVApps])
	case j.Sweep:
		return sweepPeriod, l.driver.SweepVApps(ctx, class, l.store.SecretOf(class))
	}
	return l.tend(ctx, class)
}

func (l *Loop) tend(ctx context.Context, class *v1alpha1.MachineClass) (time.Duration, error) {
	vApps, err := l.driver.TendVApps(ctx, class, l.store.SecretOf(class))
	if err != nil && ctx.Err() == nil {
		l.store.Eventf(class, corev1.EventTypeWarning, "VAppNotRemoved", "Cannot clean up the class's vApps: %v; to leave them in VCD instead, remove annotation %s", err, api.AnnotationVApps)
	}
	return 0, errors.Join(err, l.write(ctx, class, vApps))
}

// write gives the class the finalizer exactly as long as it lists a vApp.
func (l *Loop) write(ctx context.Context, class *v1alpha1.MachineClass, vApps string) error {
	err := l.store.WriteLedger(ctx, class, store.Ledger{Annotation: api.AnnotationVApps, Finalizer: api.FinalizerCleanup}, vApps)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // the change that caused this is on its way to the queue
	}
	return err
}
