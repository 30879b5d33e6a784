package store

import (
	"context"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Refuse says on a Machine why it is not being created, where MCM would say
// nothing because it gives up before it calls the driver.
func (s *Store) Refuse(ctx context.Context, machine *v1alpha1.Machine, phase v1alpha1.MachinePhase, why string) error {
	if machine.Status.LastOperation.Description == why {
		return nil
	}
	machine = machine.DeepCopy()
	machine.Status.CurrentStatus = v1alpha1.CurrentStatus{Phase: phase, LastUpdateTime: metav1.Now()}
	machine.Status.LastOperation = v1alpha1.LastOperation{
		Type:           v1alpha1.MachineOperationCreate,
		State:          v1alpha1.MachineStateFailed,
		ErrorCode:      codes.InvalidArgument.String(),
		Description:    why,
		LastUpdateTime: metav1.Now(),
	}
	if _, err := s.API.Machines(s.Namespace).UpdateStatus(ctx, machine, metav1.UpdateOptions{}); err != nil {
		return err
	}
	s.Event(machine, corev1.EventTypeWarning, "CreateFailed", why)
	return nil
}
