package lifecycle

import (
	"cmp"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	library "github.com/gardener/machine-controller-manager/pkg/util/provider/machinecontroller"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// The library retries on fixed timers of 5 s to 10 minutes, and misses several
// of the changes that would let it go on. These handlers wake it.

// MachineChanged hurries a creation or deletion along, and answers a Machine that the library must not see.
func (l *Lifecycle) MachineChanged(before, after *v1alpha1.Machine) {
	l.machines.written.OnAddOrUpdate(cmp.Or(after, before)) // frees the write that this change shows
	switch {
	case after == nil:
		l.driver.cancelCreate(before.Name)
		l.driver.capacity.forget(before)
		return
	case l.nameTooShort(after):
		l.refusals.Add(after.Name)
		return
	case after.DeletionTimestamp == nil:
		expiry := after.Status.CurrentStatus.PreserveExpiryTime
		if expiry != nil && (before == nil || !expiry.Equal(before.Status.CurrentStatus.PreserveExpiryTime)) {
			l.preservations.Add(after.Name)
		}
		// Adding the finalizer is all that the library does in its first pass.
		if before != nil && !finalized(before) && finalized(after) {
			l.machines.requeue(after)
		}
		return
	}
	// The library will not delete a Machine while its create runs.
	l.driver.cancelCreate(after.Name)

	if before == nil {
		return
	}
	// A step that waits repeats its description, and one that fails is not Processing; neither may spin.
	was, is := before.Status.LastOperation, after.Status.LastOperation
	stepDone := is.State == v1alpha1.MachineStateProcessing && is.Description != was.Description
	if stepDone || before.Annotations[api.AnnotationVMGone] != after.Annotations[api.AnnotationVMGone] {
		l.machines.requeue(after)
	}
}

func finalized(machine *v1alpha1.Machine) bool {
	return slices.Contains(machine.Finalizers, library.MCMFinalizerName)
}

// ClassChanged retries the class's Machines. The library does so itself, but not those being deleted.
func (l *Lifecycle) ClassChanged(before, after *v1alpha1.MachineClass) {
	if after != nil && (before == nil || before.Generation != after.Generation || before.UID != after.UID) {
		l.retryMachinesOf(after.Name)
	}
}

// SecretChanged retries the Machines that the old data may have held up.
func (l *Lifecycle) SecretChanged(before, after *corev1.Secret) {
	l.retryMachinesOf(l.config.Store.ClassesAffectedBy(before, after)...)
}

// retryMachinesOf includes those that are Running. Without a class and its Secret the library does
// nothing for a Machine, so one that was deleted or fell ill meanwhile still has that phase.
func (l *Lifecycle) retryMachinesOf(classes ...string) {
	if len(classes) == 0 {
		return
	}
	for _, machine := range l.config.Store.CachedMachines() {
		if slices.Contains(classes, machine.Spec.Class.Name) {
			l.machines.requeue(machine)
		}
	}
}
