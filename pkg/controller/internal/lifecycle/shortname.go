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

// refuseShortName fails a Machine that is hidden from the library, so that its status says why it is not created.
func (l *Lifecycle) refuseShortName(ctx context.Context, name string) (time.Duration, error) {
	machine, err := l.config.Store.Machine(ctx, name)
	if machine == nil || !l.nameTooShort(machine) {
		return 0, err
	}
	return 0, l.config.Store.Refuse(ctx, machine, v1alpha1.MachineFailed,
		fmt.Sprintf("metadata.name: %q is too short; MCM needs at least %d characters to name the bootstrap token, so delete the Machine and create it with a longer name", name, minNameLength))
}
