package class

import (
	"errors"
	"fmt"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Rejected is a queue.Gate. It is shut while the latest check has found that VCD lacks or refuses something
// that the class names, such as its template. It opens by itself, since a failed check is repeated until it passes.
func (l *Loop) Rejected(class string) error {
	if why, rejected := l.rejections.Load(class); rejected {
		return fmt.Errorf("MachineClass %q is invalid: %w", class, why.(error))
	}
	return nil
}

func (l *Loop) rememberResult(class string, checkErr error) {
	if errors.Is(checkErr, spi.ErrInvalid) {
		l.rejections.Store(class, checkErr)
	} else {
		l.rejections.Delete(class)
	}
}
