// Package class checks each MachineClass and reports, in an Event on the class, whether it can
// make a VM. A mistake then shows before any Machine exists.
package class

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/nodetemplate"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Name is the loop's name in --controllers.
const Name = "class"

const (
	// There are several workers so that a class whose VCD does not answer does not hold up the others.
	workers      = 4
	checkTimeout = 2 * time.Minute
)

// Config is what the loop runs on.
type Config struct {
	Store  *store.Store
	Driver *driver.Driver
	Frozen queue.Gate
}

// Loop checks a class whenever it or its Secret changes. It repeats a failed check with
// back-off, because the problem may be solved in VCD, where the loop sees no change.
type Loop struct {
	*queue.Runner[string]
	Config
	// rejections maps the name of a class to the error that Rejected returns.
	rejections sync.Map
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config}
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

// ClassChanged checks a class that is new or edited, and announces a pause. Other changes
// to annotations and finalizers need no check, and happen whenever Machines come and go.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	if after == nil {
		return
	}
	if before == nil || before.Generation != after.Generation || before.UID != after.UID {
		l.Add(after.Name)
	}
	if before == nil || before.Annotations[api.AnnotationPausedUntil] != after.Annotations[api.AnnotationPausedUntil] {
		l.announcePause(after)
	}
}

func (l *Loop) announcePause(class *v1alpha1.MachineClass) {
	if why := api.Paused(class); why != nil {
		l.Store.Eventf(class, corev1.EventTypeWarning, "Paused",
			"The controller's loops change nothing in VCD except to renew leases, and no unhealthy Machine is replaced, because %v. To end the pause now, remove annotation %s",
			why, api.AnnotationPausedUntil)
	}
}

// SecretChanged checks the classes that use the Secret.
func (l *Loop) SecretChanged(before, after *corev1.Secret) {
	l.Add(l.Store.ClassesAffectedBy(before, after)...)
}

func (l *Loop) reconcile(ctx context.Context, name string) (time.Duration, error) {
	class := l.Store.CachedClass(name)
	switch {
	case l.Frozen(name) != nil:
		return queue.FrozenRetry, nil
	case class == nil:
		l.rejections.Delete(name)
		return 0, l.reconcileMissingClass(ctx, name)
	case class.DeletionTimestamp != nil:
		return 0, nil
	}

	checkCtx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	report, err := l.Driver.Check(checkCtx, class, l.Store.SecretOf(class))
	if ctx.Err() != nil {
		return 0, ctx.Err() // The controller is stopping, so the result says nothing about the class.
	}
	l.rememberResult(name, err)
	if err != nil {
		l.Store.Event(class, corev1.EventTypeWarning, eventReason(err), err.Error())
		if l.lacksUserData(class) {
			return 0, errors.Join(err, l.refuseWaitingMachines(ctx, name, err.Error()))
		}
		return 0, err
	}

	if warning := nodetemplate.Warning(class); warning != "" {
		report.Warnings = append(report.Warnings, warning)
	}
	if len(report.Warnings) > 0 {
		l.Store.Event(class, corev1.EventTypeWarning, "ClassWarning", strings.Join(report.Warnings, "; "))
	}
	l.Store.Event(class, corev1.EventTypeNormal, "ClassValid", report.Summary)
	return 0, nil
}

func eventReason(checkErr error) string {
	switch {
	case errors.Is(checkErr, spi.ErrUnauthenticated):
		return "LoginFailed"
	case errors.Is(checkErr, spi.ErrUnavailable), errors.Is(checkErr, context.DeadlineExceeded):
		return "VCDUnreachable"
	}
	return "ClassInvalid"
}
