package driver

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// problem is an error of the driver's own, with the code that MCM should see.
type problem struct {
	code codes.Code
	error
}

func (p problem) Unwrap() error { return p.error }

func problemf(code codes.Code, format string, args ...any) error {
	return problem{code, fmt.Errorf(format, args...)}
}

// codeOf chooses how soon MCM tries again. After a create it waits 5 s for
// Unavailable, DeadlineExceeded and Aborted, 10 minutes for ResourceExhausted,
// which also makes the autoscaler back off, and 3 minutes for the rest.
func codeOf(err error) codes.Code {
	var own problem
	switch {
	case errors.As(err, &own):
		return own.code
	case errors.Is(err, context.Canceled):
		return codes.Aborted
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, spi.ErrTooLate):
		return codes.DeadlineExceeded
	case errors.Is(err, spi.ErrExhausted):
		return codes.ResourceExhausted
	case errors.Is(err, spi.ErrInvalid):
		return codes.InvalidArgument
	case errors.Is(err, spi.ErrUnauthenticated):
		return codes.Unauthenticated
	case errors.Is(err, spi.ErrForbidden):
		return codes.PermissionDenied
	case errors.Is(err, spi.ErrRejected):
		return codes.FailedPrecondition
	}
	return codes.Unavailable
}

// advice explains VCD's 403, whose own words mislead. The hints for a lack of capacity come from spi, which knows the wording.
func advice(err error) string {
	if errors.Is(err, spi.ErrForbidden) && !errors.As(err, &problem{}) {
		return "; VCD answers so if the object is gone, or if the user's role lacks a right that the request needs"
	}
	return ""
}

// MCM finds an error's code by counting square brackets in its text, and VCD's
// messages are full of them.
var withoutBrackets = strings.NewReplacer("[", "(", "]", ")")

// forMCM encodes an error as MCM expects it.
func forMCM(err error) error {
	if err == nil {
		return nil
	}
	return status.WrapError(codeOf(err), withoutBrackets.Replace(err.Error()+advice(err)), err)
}

// joined is errors.Join on one line, for a Machine's status.
func joined(errs ...error) (all error) {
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
