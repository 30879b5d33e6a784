package store

import (
	"context"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Refuse says in a Machine's status, and in an Event, why it is not being created. It is for the cases in which MCM
// gives up before it calls the driver, and so says nothing. It does nothing if the Machine already shows this reason.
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
