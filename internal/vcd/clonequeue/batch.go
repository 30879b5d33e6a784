package clonequeue

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// batchTimeout frees a vApp's queue from a task that never ends. The next batch
// still has to wait for that task, but it can tell its callers what they are waiting for.
const batchTimeout = time.Hour

// runBatch ends every job that is not cancelled, with success or an error. The caller holds the vApp's lock.
func (c *Cloner[T]) runBatch(ctx context.Context, jobs []*Job[T]) {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	c.cloneOrSplit(ctx, jobs)
}

// cloneOrSplit tries the jobs together. If VCD refuses that, it tries those that remain in two halves.
// So one bad clone does not fail the others, and a job gets a refusal only if it has failed alone.
func (c *Cloner[T]) cloneOrSplit(ctx context.Context, jobs []*Job[T]) {
	alone := len(jobs) == 1
	err := rest.RetryVoid(ctx, func() (err error) {
		jobs = slices.DeleteFunc(jobs, (*Job[T]).cancelled)
		if len(jobs) > 0 {
			jobs, err = c.attempt(ctx, jobs)
		}
		if len(jobs) == 0 {
			return nil
		}
		for _, job := range jobs {
			job.SetState(err.Error())
		}
		if !alone && rest.IsTaskFailure(err) {
			return rest.NoRetry(err) // One of the clones may fail every time, so split instead of repeating the whole batch.
		}
		return err
	})
	if err == nil {
		return
	}

	if !alone && shouldSplitBatch(err) {
		middle := len(jobs) / 2
		c.cloneOrSplit(ctx, slices.Clone(jobs[:middle]))
		c.cloneOrSplit(ctx, slices.Clone(jobs[middle:]))
		return
	}
	for _, job := range jobs {
		c.shortages.record(job.Demand, err)
		job.fail(err)
	}
}

// shouldSplitBatch reports whether the error may be due to some of the clones only, so that others could succeed.
func shouldSplitBatch(err error) bool {
	return rest.IsTaskFailure(err) ||
		errors.Is(err, rest.ErrRejected) ||
		errors.Is(err, rest.ErrExhausted) ||
		errors.Is(err, rest.ErrForbidden) ||
		errors.Is(err, rest.ErrInvalid)
}
