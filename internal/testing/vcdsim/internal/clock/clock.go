// Package clock lets time pass in the simulator, and holds the one lock that guards its state. The two belong together
// because every timer runs under that lock. Time passes only through timers, so the clock works under testing/synctest.
package clock

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// Clock schedules the simulator's work.
type Clock struct {
	speed, jitter float64
	stopped       chan struct{}

	mu     sync.Mutex
	random *rand.Rand
	timers map[*time.Timer]struct{}
	// due is the work that takes no time. Unlock runs it.
	due []func()
}

// New returns a clock that divides the times of the timing model by speed, and varies
// the time of each task by up to the fraction jitter.
func New(speed, jitter float64, random *rand.Rand) *Clock {
	return &Clock{speed: speed, jitter: jitter, random: random, stopped: make(chan struct{}), timers: map[*time.Timer]struct{}{}}
}

// Lock takes the simulator's lock. Nothing may wait while it holds the lock.
func (c *Clock) Lock() { c.mu.Lock() }

// Unlock runs the work that takes no time, and then releases the lock. So at infinite speed a
// reply still shows a running task, but no later request can race with the end of that task.
func (c *Clock) Unlock() {
	for len(c.due) > 0 {
		work := c.due[0]
		c.due = c.due[1:]
		work()
	}
	c.mu.Unlock()
}

func (c *Clock) scaled(nominal time.Duration) time.Duration {
	return time.Duration(float64(nominal) / c.speed)
}

// TaskTime returns how long a task of that nominal length takes this time. The caller holds the lock.
func (c *Clock) TaskTime(nominal time.Duration) time.Duration {
	factor := 1 + c.jitter*(2*c.random.Float64()-1)
	return c.scaled(time.Duration(float64(nominal) * factor))
}

// After runs work under the lock once d has passed. It does not divide d by the speed. The caller holds the lock.
func (c *Clock) After(d time.Duration, work func()) {
	if c.isStopped() {
		return
	}
	if d <= 0 {
		c.due = append(c.due, work)
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(d, func() {
		c.Lock()
		defer c.Unlock()
		delete(c.timers, timer)
		if !c.isStopped() {
			work()
		}
	})
	c.timers[timer] = struct{}{}
}

// Sleep waits for the nominal time divided by the speed. It returns false, at once,
// if ctx ends or the clock stops. The caller does not hold the lock.
func (c *Clock) Sleep(ctx context.Context, nominal time.Duration) bool {
	if d := c.scaled(nominal); d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		case <-c.stopped:
		}
	}
	return ctx.Err() == nil && !c.isStopped()
}

// Stop cancels all scheduled work and wakes all sleepers. The caller does not hold the lock.
func (c *Clock) Stop() {
	c.Lock()
	defer c.Unlock()
	if c.isStopped() {
		return
	}
	close(c.stopped)
	for timer := range c.timers {
		timer.Stop()
	}
}

// Stopped returns a channel that Stop closes.
func (c *Clock) Stopped() <-chan struct{} { return c.stopped }

func (c *Clock) isStopped() bool {
	select {
	case <-c.stopped:
		return true
	default:
		return false
	}
}
