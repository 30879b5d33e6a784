package driver

import (
	"context"
	"errors"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// MCM finds an error's code by counting square brackets in its text, and VCD's messages are full of them.
var withoutBrackets = strings.NewReplacer("[", "(", "]", ")")

// forMCM encodes an error as MCM expects it.
func forMCM(err error) error {
	return status.WrapError(codeOf(err), withoutBrackets.Replace(err.Error()+problem.Advice(err)), err)
}

// codeOf chooses how soon MCM tries again. After a create it waits 5 s for Unavailable, DeadlineExceeded and
// Aborted, 10 minutes for ResourceExhausted, which also makes the autoscaler back off, and 3 minutes for the rest.
func codeOf(err error) codes.Code {
	if code, chosen := problem.CodeOf(err); chosen {
		return code
	}
	switch {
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
