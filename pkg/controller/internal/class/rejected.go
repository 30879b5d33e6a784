package class

import (
	"errors"
	"fmt"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Rejected returns what the latest check found that VCD lacks or refuses for the class, such as its
// template. A class that has failed is checked again until it passes, so this ends by itself.
func (l *Loop) Rejected(class string) error {
	if why, rejected := l.rejections.Load(class); rejected {
		return fmt.Errorf("MachineClass %q is invalid: %w", class, why.(error))
	}
	return nil
}

func (l *Loop) noteVerdict(class string, err error) {
	if errors.Is(err, spi.ErrInvalid) {
		l.rejections.Store(class, err)
	} else {
		l.rejections.Delete(class)
	}
}
