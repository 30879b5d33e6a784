package clonequeue

import (
	"context"
	"sync"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// A job is in these states until the Attempt function reports another.
const (
	stateQueued  = "waiting for its turn"
	stateStarted = "preparing the vApp"
)

// Job is a Request on its way through a queue and then a batch.
type Job[T any] struct {
	Request[T]

	cloner *Cloner[T]
	// ctx ends when the caller stops waiting, or when the job is withdrawn.
	ctx    context.Context
	cancel context.CancelCauseFunc

	// done is closed when the job has its result, which is err.
	done chan struct{}
	err  error

	mu      sync.Mutex
	started bool
	state   string
}

// Finish ends the job as a success.
func (j *Job[T]) Finish() { close(j.done) }

func (j *Job[T]) fail(err error) {
	j.err = err
	close(j.done)
}

// SetState says what the job is waiting for. If its caller stops waiting, the error begins with these words.
func (j *Job[T]) SetState(state string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.state = state
}

func (j *Job[T]) currentState() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.state
}

func (j *Job[T]) cancelled() bool { return j.ctx.Err() != nil }

// start marks the job as part of a batch. It returns false if the job has been cancelled or is too late.
func (j *Job[T]) start() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.cancelled() {
		return false
	}
	if withdrawn := j.withdrawIfLate(); withdrawn {
		return false
	}
	j.started, j.state = true, stateStarted
	return true
}

// withdrawWhenLate watches a queued job, and withdraws it as soon as its clone could no longer end in time.
func (j *Job[T]) withdrawWhenLate() {
	// The latest start is computed again and again, because it moves while the pacer learns how long clones take.
	const recheckInterval = 10 * time.Second
	for over := false; !over; {
		if err := rest.Sleep(j.ctx, min(time.Until(j.latestStart()), recheckInterval)); err != nil {
			return
		}
		j.mu.Lock()
		if over = j.started; !over {
			over = j.withdrawIfLate()
		}
		j.mu.Unlock()
	}
}

func (j *Job[T]) withdrawIfLate() (withdrawn bool) {
	if time.Now().Before(j.latestStart()) {
		return false
	}
	j.cancel(rest.Errorf(rest.ErrTooLate, "the clone was not started, since it could not have ended by %s", j.Needed.UTC().Format(time.RFC3339)))
	return true
}

// latestStart is the last moment at which the clone could start and still end in time. It is never in the first
// half of the job's time. Otherwise one slow clone, or a timeout that is shorter than a clone, would stop all cloning.
func (j *Job[T]) latestStart() time.Time {
	halfOfItsTime := j.Needed.Sub(j.Wanted) / 2
	return j.Needed.Add(-min(j.cloner.pacer.shortestClone(), halfOfItsTime))
}
