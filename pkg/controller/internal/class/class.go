// Package class tells, in an Event on each MachineClass, whether it could make
// a VM, so that a mistake shows before any Machine exists.
package class

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Name is the loop's name in --controllers.
const Name = "class"

const (
	// workers lets a class with a silent VCD wait beside the others.
	workers      = 4
	checkTimeout = 2 * time.Minute
)

// Loop checks a class whenever it or its Secret changes, and again, with
// back-off, for as long as it fails: the cure may lie in VCD.
type Loop struct {
	*queue.Runner[string]
	store  *store.Store
	driver *driver.Driver
	frozen queue.Gate
	// rejections maps the name of a class to the error that Rejected returns.
	rejections sync.Map
}

// New returns the loop.
func New(store *store.Store, driver *driver.Driver, frozen queue.Gate) *Loop {
	l := &Loop{store: store, driver: driver, frozen: frozen}
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

// ClassChanged ignores finalizers and annotations, which come and go with Machines, but answers a pause.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	if after != nil && (before == nil || before.Generation != after.Generation || before.UID != after.UID) {
		l.Add(after.Name)
	}
	if after == nil || before != nil && before.Annotations[api.AnnotationPausedUntil] == after.Annotations[api.AnnotationPausedUntil] {
		return
	}
	if why := api.Paused(after); why != nil {
		l.store.Eventf(after, corev1.EventTypeWarning, "Paused",
			"The controller's loops change nothing in VCD except to renew leases, and no unhealthy Machine is replaced, because %v. To end the pause now, remove annotation %s",
			why, api.AnnotationPausedUntil)
	}
}

// SecretChanged checks the classes that use the Secret.
func (l *Loop) SecretChanged(before, after *corev1.Secret) {
	for _, name := range l.store.ClassesAffectedBy(before, after) {
		l.Add(name)
	}
}

func (l *Loop) reconcile(ctx context.Context, name string) (time.Duration, error) {
	class := l.store.CachedClass(name)
	switch {
	case l.frozen(name) != nil:
		return queue.FrozenRetry, nil
	case class == nil:
		l.noteVerdict(name, nil)
		return 0, l.reconcileMissing(ctx, name)
	case class.DeletionTimestamp != nil:
		return 0, nil
	}
	checkCtx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	report, err := l.driver.Check(checkCtx, class, l.store.SecretOf(class))
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	l.noteVerdict(name, err)
	if err != nil {
		l.store.Event(class, corev1.EventTypeWarning, reason(err), err.Error())
		if l.lacksUserData(class) {
			return 0, errors.Join(err, l.tellWaiting(ctx, name, err.Error()))
		}
		return 0, err
	}

	if _, missing := store.CompleteNodeTemplate(class); len(missing) > 0 {
		report.Warnings = append(report.Warnings, "the autoscaler cannot scale this class from zero without "+strings.Join(missing, ", "))
	}
	if len(report.Warnings) > 0 {
		l.store.Event(class, corev1.EventTypeWarning, "ClassWarning", strings.Join(report.Warnings, "; "))
	}
	l.store.Event(class, corev1.EventTypeNormal, "ClassValid", report.Summary)
	return 0, nil
}

func reason(err error) string {
	switch {
	case errors.Is(err, spi.ErrUnauthenticated):
		return "LoginFailed"
	case errors.Is(err, spi.ErrUnavailable), errors.Is(err, context.DeadlineExceeded):
		return "VCDUnreachable"
	}
	return "ClassInvalid"
}
