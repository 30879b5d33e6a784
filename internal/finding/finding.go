// Package finding holds the outcome of a check, as the check commands show it.
package finding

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
	// Warn lets the work go on, but needs a look.
	Warn Result = "warn"
	// Fail keeps things from being made or removed.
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

// List collects the outcomes of one run, in order.
type List []Finding

// Pass records a check that needs nothing done.
func (l *List) Pass(check, format string, args ...any) {
	*l = append(*l, Finding{Check: check, Result: Pass, Message: fmt.Sprintf(format, args...)})
}

// Warn records a check that needs a look.
func (l *List) Warn(check, message, advice string) {
	*l = append(*l, Finding{check, Warn, message, advice})
}

// Fail records a check that has failed.
func (l *List) Fail(check, message, advice string) {
	*l = append(*l, Finding{check, Fail, message, advice})
}

// FailLookup records that VCD did not give what was asked for. The advice is used only if the input is to blame.
func (l *List) FailLookup(check string, err error, advice string) {
	switch {
	case errors.Is(err, spi.ErrUnavailable), errors.Is(err, context.DeadlineExceeded):
		advice = "run the check again once VCD answers"
	case errors.Is(err, spi.ErrForbidden):
		advice = "compare the user's role with docs/rights.md"
	}
	l.Fail(check, err.Error(), advice)
}

// Review records a failure if there is an error, a warning if there are only warnings, and otherwise a pass.
func (l *List) Review(check string, err error, warnings []string, advice, passed string) {
	switch {
	case err != nil:
		l.Fail(check, strings.Join(slices.Concat([]string{err.Error()}, warnings), "; "), advice)
	case len(warnings) > 0:
		l.Warn(check, strings.Join(warnings, "; "), advice)
	default:
		l.Pass(check, "%s", passed)
	}
}
