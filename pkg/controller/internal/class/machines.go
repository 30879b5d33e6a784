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
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// MCM never calls the driver for a Machine whose class is missing, or whose
// Secret has no user data, and says why only in its log. So this loop tells them.

// arrivalGrace lets the rest of one kubectl apply arrive before a Machine is told that it is missing.
const arrivalGrace = 3 * time.Second

// MachineChanged looks at the class of a Machine that MCM will not attend to.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if after == nil || before != nil && before.Generation == after.Generation {
		return
	}
	if class := l.store.CachedClass(after.Spec.Class.Name); class == nil || l.lacksUserData(class) {
		l.AddAfter(after.Spec.Class.Name, arrivalGrace)
	}
}

func (l *Loop) lacksUserData(class *v1alpha1.MachineClass) bool {
	_, present := l.store.SecretOf(class).Data[api.UserDataKey]
	return !present && !store.JoinsByKubeadm(class)
}

func (l *Loop) machinesOf(class string) []*v1alpha1.Machine {
	return slices.DeleteFunc(l.store.CachedMachines(), func(m *v1alpha1.Machine) bool { return m.Spec.Class.Name != class })
}

// tellWaiting puts the reason on those of the class's Machines that wait to be created.
func (l *Loop) tellWaiting(ctx context.Context, class, why string) (err error) {
	for _, machine := range l.machinesOf(class) {
		phase := machine.Status.CurrentStatus.Phase
		if machine.Spec.ProviderID == "" && machine.DeletionTimestamp == nil && (phase == "" || phase == v1alpha1.MachineCrashLoopBackOff) {
			err = errors.Join(err, l.store.Refuse(ctx, machine, v1alpha1.MachineCrashLoopBackOff, why))
		}
	}
	return err
}

// reconcileMissing attends to the Machines that name a class which does not exist.
func (l *Loop) reconcileMissing(ctx context.Context, class string) error {
	machines := l.machinesOf(class)
	if len(machines) == 0 {
		return nil
	}
	// The cache may only be behind, and the class's arrival will then bring its own turn.
	if _, err := l.store.API.MachineClasses(l.store.Namespace).Get(ctx, class, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}

	why := fmt.Sprintf("spec.class.name: there is no MachineClass %q; create it, or correct the name", class)
	err := l.tellWaiting(ctx, class, why)
	for _, machine := range machines {
		if machine.DeletionTimestamp != nil {
			err = errors.Join(err, l.letGo(ctx, machine))
		}
	}
	return err
}

// letGo ends the deletion of a Machine that never had a VM, as after a typing
// mistake in its class's name. The update fails if the cached Machine is stale.
func (l *Loop) letGo(ctx context.Context, machine *v1alpha1.Machine) error {
	if machine.Spec.ProviderID != "" || machine.Annotations[api.AnnotationPlacement] != "" {
		l.store.Event(machine, corev1.EventTypeWarning, "DeleteFailed", fmt.Sprintf(
			"The Machine cannot be deleted, since there is no MachineClass %q; create it again, because its Secret is needed to delete the VM", machine.Spec.Class.Name))
		return nil
	}
	machine = machine.DeepCopy()
	machine.Finalizers = slices.DeleteFunc(machine.Finalizers, func(f string) bool { return f == library.MCMFinalizerName })
	_, err := l.store.API.Machines(l.store.Namespace).Update(ctx, machine, metav1.UpdateOptions{})
	return err
}
