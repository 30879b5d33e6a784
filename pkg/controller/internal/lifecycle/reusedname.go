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
// begins to drain and delete it. It drops the name from that queue only once it finds no such Machine.

// hideFor outlasts the 200 ms after which the library tries again after a conflict.
const hideFor = time.Second

// successors keeps the library from terminating a Machine that nobody has deleted.
type successors struct {
	// wake makes the library look at a Machine again.
	wake   func(*v1alpha1.Machine)
	hidden sync.Map
}

// guard refuses the first write of such a deletion, and hides the Machine for the library's next try.
func (s *successors) guard(machine *v1alpha1.Machine) error {
	if machine.Status.CurrentStatus.Phase != v1alpha1.MachineTerminating || machine.DeletionTimestamp != nil {
		return nil
	}
	if _, already := s.hidden.LoadOrStore(machine.UID, true); !already {
		time.AfterFunc(hideFor, func() {
			s.hidden.Delete(machine.UID)
			// The library may have dropped the Machine from its other queue too.
			s.wake(machine)
		})
	}
	return apierrors.NewConflict(v1alpha1.Resource("machines"), machine.Name, errors.New("it is not being deleted, but has the name of a Machine that was"))
}

func (s *successors) hides(machine *v1alpha1.Machine) bool {
	_, hidden := s.hidden.Load(machine.UID)
	return hidden
}
