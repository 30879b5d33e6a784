// Package preflight checks a class before a Machine depends on it, by the look-ups that a create makes. It changes nothing.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Result is how a check has come out.
type Result string

const (
	// Pass needs nothing done.
	Pass Result = "pass"
	// Warn lets VMs be made, but needs a look.
	Warn Result = "warn"
	// Fail keeps VMs from being made or removed.
	Fail Result = "fail"
)

// Finding is the outcome of one check.
type Finding struct {
	Check   string `json:"check"`
	Result  Result `json:"result"`
	Message string `json:"message"`
	// Advice says what to do. It is empty after a pass.
	Advice string `json:"advice,omitempty"`
}

// findings collects the outcomes of one run, in order.
type findings []Finding

func (f *findings) pass(check, format string, args ...any) {
	*f = append(*f, Finding{Check: check, Result: Pass, Message: fmt.Sprintf(format, args...)})
}

func (f *findings) warn(check, message, advice string) {
	*f = append(*f, Finding{check, Warn, message, advice})
}

func (f *findings) fail(check, message, advice string) {
	*f = append(*f, Finding{check, Fail, message, advice})
}

// failLookup records that VCD did not give what was asked for. The advice is used only if the input is to blame.
func (f *findings) failLookup(check string, err error, advice string) {
	switch {
	case errors.Is(err, spi.ErrUnavailable), errors.Is(err, context.DeadlineExceeded):
		advice = "run the check again once VCD answers"
	case errors.Is(err, spi.ErrForbidden):
		advice = "compare the user's role with docs/rights.md"
	}
	f.fail(check, err.Error(), advice)
}

// review records a failure if there is an error, a warning if there are only warnings, and otherwise a pass.
func (f *findings) review(check string, err error, warnings []string, advice, passed string) {
	switch {
	case err != nil:
		f.fail(check, strings.Join(slices.Concat([]string{err.Error()}, warnings), "; "), advice)
	case len(warnings) > 0:
		f.warn(check, strings.Join(warnings, "; "), advice)
	default:
		f.pass(check, "%s", passed)
	}
}
