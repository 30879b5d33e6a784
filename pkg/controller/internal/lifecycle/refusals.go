package lifecycle

import (
	"context"
	"fmt"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
)

// minNameLength is how many characters the library cuts from the end of a
// Machine's name to name its bootstrap token. It panics on a shorter name.
const minNameLength = 5

// nameTooShort reports whether the Machine must be hidden from the library. The library
// needs no token to delete a Machine, nor for one that has no shoot to join.
func (l *Lifecycle) nameTooShort(machine *v1alpha1.Machine) bool {
	return len(machine.Name) < minNameLength && machine.DeletionTimestamp == nil && l.config.Store.Target != nil
}

// lacksClassKind reports whether a Machine that needs a VM has no spec.class.kind. The library then skips it, and says why only in its log.
func lacksClassKind(machine *v1alpha1.Machine) bool {
	return machine.Spec.Class.Kind == "" && machine.Spec.ProviderID == "" && machine.DeletionTimestamp == nil
}

// refuse writes to a Machine's status why the library will not create it.
func (l *Lifecycle) refuse(ctx context.Context, name string) (time.Duration, error) {
	machine, err := l.config.Store.Machine(ctx, name)
	switch {
	case machine == nil:
		return 0, err
	case l.nameTooShort(machine):
		return 0, l.config.Store.Refuse(ctx, machine, v1alpha1.MachineFailed,
			fmt.Sprintf("metadata.name: %q is too short; MCM needs at least %d characters to name the bootstrap token, so delete the Machine and create it with a longer name", name, minNameLength))
	case lacksClassKind(machine):
		// In this phase, the library goes on once the Machine has been corrected.
		return 0, l.config.Store.Refuse(ctx, machine, v1alpha1.MachineCrashLoopBackOff, "spec.class.kind: Required value: set it to MachineClass")
	}
	return 0, nil
}
