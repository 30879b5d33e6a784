package clonequeue

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// mergeWindow is how long an idle queue waits for more jobs, so that the Machines of one scale-up share a recompose.
const mergeWindow = 300 * time.Millisecond

// Lock waits until nobody else changes or reads the vApp, and keeps it so until unlock is called.
type Lock func(ctx context.Context, vApp string) (unlock func(), err error)

// Queues holds the jobs that wait for each vApp. All Cloners of a process share one Queues,
// so that jobs with old and with new credentials still take turns.
type Queues[T any] struct {
	lifetime context.Context
	lock     Lock

	mu sync.Mutex
	// waiting holds each vApp's jobs, the most urgent first. A vApp has an
	// entry, which may be empty, exactly as long as a goroutine serves it.
	waiting map[string][]*Job[T]
}

// NewQueues returns empty queues. Batches run until ctx ends, whether or not their callers still wait.
func NewQueues[T any](ctx context.Context, lock Lock) *Queues[T] {
	return &Queues[T]{lifetime: ctx, lock: lock, waiting: map[string][]*Job[T]{}}
}

// add queues a job, and starts a goroutine for its vApp unless one is running.
func (q *Queues[T]) add(job *Job[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()

	jobs, served := q.waiting[job.VApp]
	position := slices.IndexFunc(jobs, func(queued *Job[T]) bool { return job.Needed.Before(queued.Needed) })
	if position < 0 {
		position = len(jobs)
	}
	q.waiting[job.VApp] = slices.Insert(jobs, position, job)

	if !served {
		go q.serve(q.lifetime, job.VApp, job.Merge)
	}
}

// serve runs one batch after another until no job waits for the vApp.
func (q *Queues[T]) serve(ctx context.Context, vApp string, merge bool) {
	if merge {
		if err := rest.Sleep(ctx, mergeWindow); err != nil {
			return
		}
	}
	for ctx.Err() == nil {
		first, count := q.peek(vApp)
		if first == nil {
			return
		}
		cloner := first.cloner
		admitted, err := cloner.pacer.admit(first.ctx, count, first.Needed)
		if err != nil {
			continue // The first job was cancelled while it waited, so try again with the next job.
		}
		if unlock, err := q.lock(ctx, vApp); err == nil {
			cloner.runBatch(ctx, q.take(vApp, cloner, admitted))
			unlock()
		}
		cloner.pacer.release(admitted)
	}
}

// peek returns the vApp's most urgent job, and how many jobs could share its batch.
// If no job waits, it removes the queue, and the goroutine that serves it must end.
func (q *Queues[T]) peek(vApp string) (first *Job[T], count int) {
	q.mu.Lock()
	defer q.mu.Unlock()

	jobs := slices.DeleteFunc(q.waiting[vApp], (*Job[T]).cancelled)
	if len(jobs) == 0 {
		delete(q.waiting, vApp)
		return nil, 0
	}
	q.waiting[vApp] = jobs

	for _, job := range jobs {
		if job.cloner == jobs[0].cloner {
			count++
		}
	}
	return jobs[0], count
}

// take removes jobs of the cloner from the vApp's queue, and returns at most limit of them as a batch.
func (q *Queues[T]) take(vApp string, cloner *Cloner[T], limit int) (batch []*Job[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()

	var stillWaiting []*Job[T]
	for _, job := range q.waiting[vApp] {
		if job.cloner != cloner || len(batch) == limit {
			stillWaiting = append(stillWaiting, job)
			continue
		}
		if started := job.start(); started {
			batch = append(batch, job)
		}
	}
	q.waiting[vApp] = stillWaiting
	return batch
}
