// Package problem makes errors that carry the code which MCM should see, and words errors for a Machine's status.
package problem

import (
	"errors"
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// coded is an error with an explicit code. For all other errors, the driver derives the code from spi's kind of error.
type coded struct {
	code codes.Code
	error
}

func (c coded) Unwrap() error { return c.error }

// New formats an error as fmt.Errorf does, and gives it a code.
func New(code codes.Code, format string, args ...any) error {
	return coded{code, fmt.Errorf(format, args...)}
}

// CodeOf returns the outermost code that New has given to the error, if there is one.
func CodeOf(err error) (code codes.Code, found bool) {
	var own coded
	found = errors.As(err, &own)
	return own.code, found
}

// Advice returns a clause to append to VCD's 403, which speaks only of rights even if the object has been deleted.
// It is empty for any other error, and for an error with a code, since that has an explanation already.
func Advice(err error) string {
	if _, explained := CodeOf(err); explained || !errors.Is(err, spi.ErrForbidden) {
		return ""
	}
	return "; VCD gives this answer both if the object is gone and if the user's role lacks a right that the request needs"
}

// Join is errors.Join, but keeps the text on one line, as a Machine's status and an Event need it.
func Join(errs ...error) (all error) {
	for _, err := range errs {
		switch {
		case all == nil:
			all = err
		case err != nil:
			all = fmt.Errorf("%w; %w", all, err)
		}
	}
	return all
}
