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

// nameTooShort reports whether the Machine must be hidden from the library. A
// deletion needs no token, and nor does a Machine without a shoot to join.
func (l *Lifecycle) nameTooShort(machine *v1alpha1.Machine) bool {
	return len(machine.Name) < minNameLength && machine.DeletionTimestamp == nil && l.config.Store.Target != nil
}

// refuse says on a hidden Machine why nothing happens to it.
func (l *Lifecycle) refuse(ctx context.Context, name string) (time.Duration, error) {
	machine, err := l.config.Store.Machine(ctx, name)
	if machine == nil || !l.nameTooShort(machine) {
		return 0, err
	}
	return 0, l.config.Store.Refuse(ctx, machine, v1alpha1.MachineFailed,
		fmt.Sprintf("metadata.name: %q is too short; MCM needs at least %d characters to name the bootstrap token", name, minNameLength))
}
