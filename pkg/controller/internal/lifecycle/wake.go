package lifecycle

import (
	"cmp"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	library "github.com/gardener/machine-controller-manager/pkg/util/provider/machinecontroller"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// The library retries on fixed timers of 5 s to 10 minutes, and does not watch for several
// of the changes that would let it go on. The handlers in this file wake it when one occurs.

// MachineChanged wakes the library as soon as a creation or deletion can take its next step, and keeps the shims up to date.
func (l *Lifecycle) MachineChanged(before, after *v1alpha1.Machine) {
	l.written.OnAddOrUpdate(cmp.Or(after, before)) // This drops a remembered write once the informer has it too.
	switch {
	case after == nil:
		l.driver.cancelCreate(before.Name)
		l.capacity.forget(before)

	case l.nameTooShort(after), lacksClassKind(after):
		l.refusals.Add(after.Name)

	case after.DeletionTimestamp != nil:
		// The library will not delete a Machine while its create runs.
		l.driver.cancelCreate(after.Name)
		if before != nil && deletionCanGoOn(before, after) {
			l.Wake(after)
		}

	default:
		if hasNewPreserveExpiry(before, after) {
			l.preservations.Add(after.Name)
		}
		// In its first pass the library only adds its finalizer.
		if before != nil && !hasFinalizer(before) && hasFinalizer(after) {
			l.Wake(after)
		}
	}
}

// deletionCanGoOn reports whether a step of the deletion has just been done, or a user has changed api.AnnotationVMGone. It is
// false after a step that waits, which repeats its description, and after one that has failed. Waking the library then would make it spin.
func deletionCanGoOn(before, after *v1alpha1.Machine) bool {
	previous, current := before.Status.LastOperation, after.Status.LastOperation
	stepDone := current.State == v1alpha1.MachineStateProcessing && current.Description != previous.Description
	return stepDone || before.Annotations[api.AnnotationVMGone] != after.Annotations[api.AnnotationVMGone]
}

func hasNewPreserveExpiry(before, after *v1alpha1.Machine) bool {
	expiry := after.Status.CurrentStatus.PreserveExpiryTime
	if expiry == nil {
		return false
	}
	return before == nil || !expiry.Equal(before.Status.CurrentStatus.PreserveExpiryTime)
}

func hasFinalizer(machine *v1alpha1.Machine) bool {
	return slices.Contains(machine.Finalizers, library.MCMFinalizerName)
}

// ClassChanged retries the class's Machines. The library does so itself, but not for those that are being deleted.
func (l *Lifecycle) ClassChanged(before, after *v1alpha1.MachineClass) {
	if after == nil {
		return
	}
	if before == nil || before.Generation != after.Generation || before.UID != after.UID {
		l.retryMachinesOf(after.Name)
	}
}

// SecretChanged retries the Machines that may have failed because of the Secret's old data.
func (l *Lifecycle) SecretChanged(before, after *corev1.Secret) {
	l.retryMachinesOf(l.config.Store.ClassesAffectedBy(before, after)...)
}

// retryMachinesOf also retries the Machines that are Running. Without a class and its Secret the library
// does nothing for a Machine, so one that was deleted or became unhealthy meanwhile still has that phase.
func (l *Lifecycle) retryMachinesOf(classes ...string) {
	if len(classes) == 0 {
		return
	}
	for _, machine := range l.config.Store.CachedMachines() {
		if slices.Contains(classes, machine.Spec.Class.Name) {
			l.Wake(machine)
		}
	}
}
