// Package turns lets the changes of this process take turns on something that VCD changes one task at a time,
// such as an edge gateway or an IP Space.
package turns

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// busyPause is how long the queue rests after VCD has said that it is busy with somebody else's task.
// Without it, every waiting change would be sent only to get the same answer.
const busyPause = 500 * time.Millisecond

// Queue gives out one turn at a time: first to urgent changes, and otherwise in the order of arrival. The zero value works.
type Queue struct {
	mu      sync.Mutex
	taken   bool
	waiting []*waiter
}

type waiter struct {
	urgent bool
	// granted is closed when the turn is this waiter's.
	granted chan struct{}
}

// Turn is the right to send a change.
type Turn struct{ queue *Queue }

// Wait waits for a turn, or for the end of ctx. The caller must end the turn.
func (q *Queue) Wait(ctx context.Context, urgent bool) (Turn, error) {
	w := &waiter{urgent: urgent, granted: make(chan struct{})}
	ahead := q.join(w)
	select {
	case <-w.granted:
	case <-ctx.Done():
	}
	if ctx.Err() == nil {
		return Turn{q}, nil
	}
	if !q.leave(w) {
		q.next() // The turn came just as ctx ended.
	}
	return Turn{}, fmt.Errorf("wait for the turn behind %d other changes: %w", ahead, context.Cause(ctx))
}

// End passes the turn on. The outcome is the error of the change, or nil.
func (t Turn) End(outcome error) {
	if errors.Is(outcome, rest.ErrBusy) {
		time.AfterFunc(busyPause, t.queue.next)
		return
	}
	t.queue.next()
}

// join returns how many changes are ahead of the waiter.
func (q *Queue) join(w *waiter) (ahead int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.taken {
		q.taken = true
		close(w.granted)
		return 0
	}
	place := len(q.waiting)
	for w.urgent && place > 0 && !q.waiting[place-1].urgent {
		place--
	}
	q.waiting = slices.Insert(q.waiting, place, w)
	return place + 1
}

// leave reports whether the waiter was still waiting.
func (q *Queue) leave(w *waiter) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	place := slices.Index(q.waiting, w)
	if place >= 0 {
		q.waiting = slices.Delete(q.waiting, place, place+1)
	}
	return place >= 0
}

func (q *Queue) next() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.taken = false
		return
	}
	close(q.waiting[0].granted)
	q.waiting = q.waiting[1:]
}
