// Package clonequeue decides when clones are sent to VCD, and which of them go together.
//
// VCD adds VMs to a vApp by a recompose, which locks the vApp for a minute or more but can add
// many VMs at once. So each clone is a Job that waits in the queue of its vApp (queue.go). The pacer
// says how many jobs may start (pacer.go), and these run as one batch, which is retried in halves
// if it fails (batch.go). A job that can no longer end in time is withdrawn before VCD sees it (job.go).
//
// The package sends no request itself: that is up to the Attempt function that it is given.
// The type parameter T is whatever that function needs to know about one clone.
package clonequeue

import (
	"context"
	"fmt"
	"time"
)

// Request asks for one clone.
type Request[T any] struct {
	// VApp identifies the queue. Jobs with the same value may share a batch.
	VApp string
	// Merge says that others may clone into the same vApp, so that it pays to wait briefly for them.
	Merge bool
	// The VM has been wanted since Wanted, and is of no use unless it is cloned by Needed.
	Wanted, Needed time.Time
	// Demand is equal for clones that need the same room in VCD. If one finds no room, the others are not tried.
	Demand string
	// Clone is for the Attempt function.
	Clone T
}

// Attempt makes one attempt to clone the VMs of a batch, while the vApp is locked. It calls Finish
// on each job that has its VM. It returns the other jobs and, if there are any, an error that says why.
// It is called again for those, so it must look for their VMs before it asks VCD for new ones.
type Attempt[T any] func(ctx context.Context, jobs []*Job[T]) (remaining []*Job[T], err error)

// Cloner runs the clones of one login. It is safe for concurrent use.
type Cloner[T any] struct {
	queues    *Queues[T]
	attempt   Attempt[T]
	pacer     pacer
	shortages shortages
}

// NewCloner returns a Cloner whose jobs wait in the queues. They share no batch with those of another Cloner.
func NewCloner[T any](queues *Queues[T], attempt Attempt[T]) *Cloner[T] {
	return &Cloner[T]{queues: queues, attempt: attempt}
}

// Clone queues a job and waits for it. It returns nil once the Attempt function has finished the job.
// The end of ctx withdraws a job that is still queued, but does not cancel a batch that has begun.
func (c *Cloner[T]) Clone(ctx context.Context, request Request[T]) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	job := &Job[T]{Request: request, cloner: c, ctx: ctx, cancel: cancel, done: make(chan struct{}), state: stateQueued}

	go job.withdrawWhenLate()
	c.queues.add(job)

	select {
	case <-job.done:
		return job.err
	case <-ctx.Done():
		return fmt.Errorf("%s: %w", job.currentState(), context.Cause(ctx))
	}
}

// FailUnstartable ends the jobs that are not worth sending, and returns the others. It ends those for
// which VCD has just had no room, and those that have waited too long for a busy vApp.
// The Attempt function calls it once it knows that the jobs' VMs do not exist already.
func (c *Cloner[T]) FailUnstartable(jobs []*Job[T]) (startable []*Job[T]) {
	for _, job := range jobs {
		if err := c.shortages.check(job.Demand); err != nil {
			job.fail(err)
			continue
		}
		if withdrawn := job.withdrawIfLate(); !withdrawn {
			startable = append(startable, job)
		}
	}
	return startable
}

// RecordRecompose tells the pacer how fast VCD is. The Attempt function calls it when a recompose of count VMs has succeeded.
func (c *Cloner[T]) RecordRecompose(count int, began time.Time) { c.pacer.record(count, began) }

// ForgetShortages lets all clones be tried again, for when a deleted VM has made room.
func (c *Cloner[T]) ForgetShortages() { c.shortages.clear() }
