package spi

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// gatherWindow lets the Machines of one scale-up share a recompose.
const gatherWindow = 300 * time.Millisecond

// queues holds the queue of each vApp that is in use. They belong to the pool,
// not to a client, so that old and new credentials still take turns.
type queues struct {
	mu     sync.Mutex
	byName map[Place]*queue
}

// queue orders the work on one vApp, which takes one change at a time.
type queue struct {
	users int // guarded by the mutex of queues

	// turn is held while the vApp is read or changed. A channel serves its
	// waiters in order, so reads get their turn between two batches of clones.
	turn chan struct{}
	// clock orders calls and reads, which real time is too coarse for.
	clock   atomic.Uint64
	settled settledRead // guarded by turn

	mu      sync.Mutex
	waiting []*member
	working bool
}

type settledRead struct {
	client *Client
	began  uint64
	vApp   *VApp
}

// queue returns the queue of a place, which lives until every user has called release.
func (c *Client) queue(place Place) (q *queue, release func()) {
	place.VApp = strings.ToLower(place.VApp)
	all := &c.pool.queues
	all.mu.Lock()
	defer all.mu.Unlock()

	if q = all.byName[place]; q == nil {
		if all.byName == nil {
			all.byName = map[Place]*queue{}
		}
		q = &queue{turn: make(chan struct{}, 1)}
		all.byName[place] = q
	}
	q.users++
	return q, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if q.users--; q.users == 0 {
			delete(all.byName, place)
		}
	}
}

func (q *queue) takeTurn(ctx context.Context) error {
	select {
	case q.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return rest.Wrap(context.Cause(ctx), "wait for the clones that are running in the vApp")
	}
}

func (q *queue) endTurn() { <-q.turn }

// join queues a clone, and starts the queue's goroutine if it is not running.
func (c *Client) join(m *member) {
	q, release := c.queue(m.request.Place)
	q.mu.Lock()
	defer q.mu.Unlock()

	// The most urgent goes first, whatever the order of arrival.
	at, _ := slices.BinarySearchFunc(q.waiting, m, func(queued, m *member) int {
		if m.request.Needed.Before(queued.request.Needed) {
			return 1
		}
		return -1
	})
	q.waiting = slices.Insert(q.waiting, at, m)

	if q.working {
		release()
		return
	}
	q.working = true
	go func() {
		defer release()
		q.work(c.pool.lifetime, m.request.Merge)
	}()
}

// work runs batch after batch until nobody waits.
func (q *queue) work(ctx context.Context, gather bool) {
	if gather && rest.Sleep(ctx, gatherWindow) != nil {
		return
	}
	for ctx.Err() == nil {
		first, count := q.peek()
		if first == nil {
			return
		}
		// Waiting ends with the first member's interest, and then starts over for the next.
		admitted, err := first.client.pacer.admit(first.interest, count, first.request.Needed)
		if err != nil {
			continue
		}
		if q.takeTurn(ctx) == nil {
			first.client.cloneBatch(ctx, q.take(first.client, admitted))
			q.endTurn()
		}
		first.client.pacer.release(admitted)
	}
}

// peek returns the most urgent member, and how many share its credential. If
// nobody waits, the goroutine counts as stopped from then on.
func (q *queue) peek() (first *member, count int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, (*member).left)
	if len(q.waiting) == 0 {
		q.working = false
		return nil, 0
	}
	for _, m := range q.waiting {
		if m.client == q.waiting[0].client {
			count++
		}
	}
	return q.waiting[0], count
}

// take removes up to most members of one credential from the queue.
func (q *queue) take(client *Client, most int) (batch []*member) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(m *member) bool {
		if m.client != client || len(batch) == most {
			return false
		}
		if m.begin() {
			batch = append(batch, m)
		}
		return true
	})
	return batch
}
