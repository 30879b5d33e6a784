package lifecycle

import (
	"context"
	"fmt"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// minNameLength is how many characters the library cuts from the end of a
// Machine's name to name its bootstrap token. It panics on a shorter name.
const minNameLength = 5

// nameTooShort reports whether the Machine must be hidden from the library. A
// deletion needs no token, and nor does a Machine without a shoot to join.
func (l *Lifecycle) nameTooShort(machine *v1alpha1.Machine) bool {
	return len(machine.Name) < minNameLength && machine.DeletionTimestamp == nil && l.config.Store.Target != nil
}

// refuse says on a hidden Machine why nothing happens to it.
func (l *Lifecycle) refuse(ctx context.Context, name string) (time.Duration, error) {
	cluster := l.config.Store
	machine, err := cluster.Machine(ctx, name)
	if machine == nil || !l.nameTooShort(machine) || machine.Status.CurrentStatus.Phase == v1alpha1.MachineFailed {
		return 0, err
	}

	message := fmt.Sprintf("metadata.name: %q is too short; MCM needs at least %d characters to name the bootstrap token", name, minNameLength)
	machine.Status.CurrentStatus = v1alpha1.CurrentStatus{Phase: v1alpha1.MachineFailed, LastUpdateTime: metav1.Now()}
	machine.Status.LastOperation = v1alpha1.LastOperation{
		Type:           v1alpha1.MachineOperationCreate,
		State:          v1alpha1.MachineStateFailed,
		ErrorCode:      codes.InvalidArgument.String(),
		Description:    message,
		LastUpdateTime: metav1.Now(),
	}
	if _, err := cluster.API.Machines(cluster.Namespace).UpdateStatus(ctx, machine, metav1.UpdateOptions{}); err != nil {
		return 0, err
	}
	cluster.Event(machine, corev1.EventTypeWarning, "CreateFailed", message)
	return 0, nil
}
