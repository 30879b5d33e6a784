package lifecycle

import (
	"errors"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// The library queues the steps of a deletion by name, and leaves a timer behind after the last.
// If a new Machine has that name when the timer fires, the library takes it for the old one, and
// begins to drain and delete it. It drops the name from that queue only once it finds no such
// Machine. So its first write is refused, and the new Machine is hidden while it tries again.

// hideFor is longer than the 200 ms after which the library tries again after a conflict.
const hideFor = time.Second

// reusedNames keeps the library from terminating a Machine that nobody has deleted.
type reusedNames struct {
	// wake makes the library look at a Machine again.
	wake func(name string)
	// hidden has the UIDs of the hidden Machines as its keys.
	hidden sync.Map
}

// checkStatusWrite returns a conflict for a status that would terminate a Machine which is not being deleted, and hides that Machine.
func (r *reusedNames) checkStatusWrite(machine *v1alpha1.Machine) error {
	if machine.Status.CurrentStatus.Phase != v1alpha1.MachineTerminating || machine.DeletionTimestamp != nil {
		return nil
	}
	if _, already := r.hidden.LoadOrStore(machine.UID, true); !already {
		time.AfterFunc(hideFor, func() {
			r.hidden.Delete(machine.UID)
			// The library may have dropped the Machine from its other queue too.
			r.wake(machine.Name)
		})
	}
	return apierrors.NewConflict(v1alpha1.Resource("machines"), machine.Name, errors.New("it is not being deleted, but has the name of a Machine that was"))
}

func (r *reusedNames) hides(machine *v1alpha1.Machine) bool {
	_, hidden := r.hidden.Load(machine.UID)
	return hidden
}
