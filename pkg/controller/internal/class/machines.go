package class

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	library "github.com/gardener/machine-controller-manager/pkg/util/provider/machinecontroller"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// MCM never calls the driver for a Machine whose class is missing, or whose Secret has no user
// data, and it says why only in its log. The code in this file puts the reason on the Machine.

// arrivalGrace is how long a Machine may wait for its class and Secret before it is told that they
// are missing. One kubectl apply may create the Machine first.
const arrivalGrace = 3 * time.Second

// MachineChanged queues the class of a Machine that MCM will pass over. A Machine's
// generation changes when its spec is edited, and also when its deletion begins.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	sameGeneration := before != nil && after != nil && before.Generation == after.Generation
	if after == nil || sameGeneration {
		return
	}
	if class := l.Store.CachedClass(after.Spec.Class.Name); class == nil || l.lacksUserData(class) {
		l.AddAfter(after.Spec.Class.Name, arrivalGrace)
	}
}

func (l *Loop) lacksUserData(class *v1alpha1.MachineClass) bool {
	_, present := l.Store.SecretOf(class).Data[api.UserDataKey]
	return !present && !store.JoinsByKubeadm(class)
}

// refuseWaitingMachines puts the reason on those of the class's Machines that are waiting for a VM.
func (l *Loop) refuseWaitingMachines(ctx context.Context, class, why string) (failures error) {
	for _, machine := range l.Store.CachedMachinesOf(class) {
		phase := machine.Status.CurrentStatus.Phase
		beingCreated := phase == "" || phase == v1alpha1.MachineCrashLoopBackOff
		if beingCreated && machine.Spec.ProviderID == "" && machine.DeletionTimestamp == nil {
			failures = errors.Join(failures, l.Store.Refuse(ctx, machine, v1alpha1.MachineCrashLoopBackOff, why))
		}
	}
	return failures
}

// reconcileMissingClass attends to the Machines that name a class which does not exist.
func (l *Loop) reconcileMissingClass(ctx context.Context, name string) error {
	machines := l.Store.CachedMachinesOf(name)
	if len(machines) == 0 {
		return nil
	}
	// The class may exist and not be in the cache yet. It is then queued again when it gets there.
	if class, err := l.Store.Class(ctx, name); class != nil || err != nil {
		return err
	}

	failures := l.refuseWaitingMachines(ctx, name, fmt.Sprintf("spec.class.name: there is no MachineClass %q; create it, or correct the name", name))
	for _, machine := range machines {
		if machine.DeletionTimestamp != nil {
			failures = errors.Join(failures, l.finishDeletion(ctx, machine))
		}
	}
	return failures
}

// finishDeletion removes MCM's finalizer from a Machine that never had a VM, as after a typing mistake
// in the name of its class. The cached Machine is proof enough, since the update fails if it is stale.
func (l *Loop) finishDeletion(ctx context.Context, machine *v1alpha1.Machine) error {
	mayHaveVM := machine.Spec.ProviderID != "" || machine.Annotations[api.AnnotationPlacement] != ""
	if mayHaveVM {
		l.Store.Eventf(machine, corev1.EventTypeWarning, "DeleteFailed",
			"The Machine cannot be deleted, since there is no MachineClass %q; create it again, because its Secret is needed to delete the VM", machine.Spec.Class.Name)
		return nil
	}
	machine = machine.DeepCopy()
	machine.Finalizers = slices.DeleteFunc(machine.Finalizers, func(f string) bool { return f == library.MCMFinalizerName })
	_, err := l.Store.API.Machines(l.Store.Namespace).Update(ctx, machine, metav1.UpdateOptions{})
	return err
}
