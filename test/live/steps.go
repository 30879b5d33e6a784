package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// skipped ends a check or an experiment for which the tenant lacks something. It does not fail the run.
type skipped struct{ reason string }

func (s skipped) Error() string { return s.reason }

func skip(format string, args ...any) error { return skipped{fmt.Sprintf(format, args...)} }

func isSkipped(err error) bool {
	_, is := errors.AsType[skipped](err)
	return is
}

// skipIfForbidden is for a first use of a right. Later, the same answer from VCD can mean that something is gone.
func skipIfForbidden(err error, what string) error {
	if errors.Is(err, rest.ErrForbidden) {
		return skip("the user may not %s; see docs/rights.md: %v", what, err)
	}
	return err
}

// whole lets a step that has begun run to its end despite Ctrl-C. Otherwise the clean-up might look before VCD shows what the step has asked for.
func whole(step func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
		defer cancel()
		return step(ctx)
	}
}

// experiment answers some questions about disks or the gateway.
type experiment struct {
	doing     string
	run       func(context.Context) error
	questions []question
}

// try runs each experiment, and then tidy. One that goes wrong leaves its questions open. Only an interruption, or
// a failure to tidy up, fails the run and ends the series.
func (t *trial) try(ctx context.Context, tidy func(context.Context) error, experiments ...experiment) bool {
	for _, e := range experiments {
		fmt.Fprintln(t.out, e.doing, "...")
		err := whole(func(ctx context.Context) error {
			t.leaveOpen(e.run(ctx), e.questions...)
			return tidy(ctx)
		})(ctx)
		if err != nil {
			t.report.checks = append(t.report.checks, check{name: e.doing, err: err})
			return false
		}
	}
	return true
}

func nothingToTidy(context.Context) error { return nil }

// leaveOpen gives an error as the reason for those of the questions that have no answer yet.
func (t *trial) leaveOpen(err error, questions ...question) {
	for _, q := range questions {
		switch {
		case err == nil || t.report.answers[q] != notReached:
		case isSkipped(err):
			t.answer(q, notAsked, "%v", err)
		default:
			t.answer(q, unclear, "the probe failed: %v", err)
		}
	}
}

// These minor codes of VCD's say nothing about a request itself.
const (
	codeForbidden   = "ACCESS_TO_RESOURCE_IS_FORBIDDEN"
	codeBusy        = "BUSY_ENTITY"
	codeServerError = "INTERNAL_SERVER_ERROR"
)

// isRefusal tells VCD's no to a request from a failure that says nothing about it.
func isRefusal(err error) bool {
	if said, ok := errors.AsType[*refusal](err); ok {
		return said.Code != codeForbidden && said.Code != codeBusy && said.Code != codeServerError
	}
	return errors.Is(err, rest.ErrRejected) || rest.IsDuplicateName(err)
}

// answerAccepted answers whether VCD accepts something, by the outcome of an attempt. It returns an error that is no answer.
func (t *trial) answerAccepted(q question, attempt error, done string) error {
	switch {
	case attempt == nil:
		t.answer(q, yes, "%s", done)
	case isRefusal(attempt):
		t.answer(q, no, "%v", attempt)
	default:
		return attempt
	}
	return nil
}

// answerByTask answers whether a refusal comes as a failed task.
func (t *trial) answerByTask(q question, refused error) {
	if refused == nil {
		t.answer(q, unclear, "VCD did not refuse it at all")
	} else {
		t.answer(q, yesIf(rest.IsTaskFailure(refused)), "%v", refused)
	}
}
