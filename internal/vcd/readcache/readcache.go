// Package readcache lets callers share reads of VCD.
//
// When a hundred Machines are created at once, each needs the same VDC, template and network.
// With a Cache they wait for one request, and later callers reuse its result. Each caller
// says how old a result it accepts.
package readcache

import (
	"context"
	"fmt"
	"maps"
	"math"
	"sync"
	"time"
)

// These are the two ends of the ages that a caller can accept.
const (
	// Fresh accepts only a read that begins after the call.
	Fresh time.Duration = 0
	// Forever accepts any result that the cache still has.
	Forever time.Duration = math.MaxInt64
)

// Retention is how long a result is sure to be kept. An older one is dropped
// when any read begins, so a cache with a single key keeps its result for ever.
const Retention = 5 * time.Minute

// Cache runs at most one read for each key at a time, and keeps its result. A failure goes to the callers
// who wait for that read, but is not kept. Callers share results and must not change them. The zero value works.
type Cache[K comparable, V any] struct {
	// Transient makes the cache keep no results. It suits large results that are only ever wanted Fresh.
	Transient bool

	mu      sync.Mutex
	entries map[K]*entry[V]
}

// entry is one read, which may still be running.
type entry[V any] struct {
	began time.Time
	done  chan struct{}

	// The cache's mutex guards the fields below until done is closed.

	ended bool
	// outdated is true if ForgetAll was called while the read was running.
	outdated bool
	value    V
	err      error
}

// Get returns the result of a read that began at most maxAge before the call, and calls read if there is none.
//
// The caller waits until ctx ends at most. The read runs with lifetime as its context
// instead, so that a caller who gives up does not fail the others who wait for it.
func (c *Cache[K, V]) Get(ctx, lifetime context.Context, key K, maxAge time.Duration, read func(context.Context) (V, error)) (V, error) {
	c.mu.Lock()
	current := c.entries[key]
	tooOld := current != nil && !current.satisfies(maxAge)
	c.mu.Unlock()

	var none V
	if tooOld {
		// If the old read is still running, wait for its end. All who arrive until then can share the next read.
		if err := current.wait(ctx); err != nil {
			return none, err
		}
	}
	if current == nil || tooOld {
		current = c.replace(lifetime, key, current, read)
	}
	if err := current.wait(ctx); err != nil {
		return none, err
	}
	return current.value, current.err
}

// replace starts a read in place of old, which may be nil. If another caller has done so already, it returns that read.
func (c *Cache[K, V]) replace(ctx context.Context, key K, old *entry[V], read func(context.Context) (V, error)) *entry[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if current := c.entries[key]; current != nil && current != old {
		return current
	}

	if c.entries == nil {
		c.entries = map[K]*entry[V]{}
	}
	maps.DeleteFunc(c.entries, func(_ K, e *entry[V]) bool { return e.ended && time.Since(e.began) > Retention })
	next := &entry[V]{began: time.Now(), done: make(chan struct{})}
	c.entries[key] = next

	go func() {
		defer close(next.done)
		value, err := read(ctx)

		c.mu.Lock()
		defer c.mu.Unlock()
		next.value, next.err, next.ended = value, err, true
		if err != nil || next.outdated || c.Transient {
			delete(c.entries, key)
		}
	}()
	return next
}

func (e *entry[V]) satisfies(maxAge time.Duration) bool {
	return maxAge != Fresh && !e.outdated && time.Since(e.began) <= maxAge
}

func (e *entry[V]) wait(ctx context.Context) error {
	select {
	case <-e.done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("VCD has not answered yet: %w", context.Cause(ctx))
	}
}

// ForgetIf drops the result that is kept for the key, if it matches. With it,
// a caller who finds a result to be wrong does not drop a newer one by mistake.
func (c *Cache[K, V]) ForgetIf(key K, matches func(V) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if current := c.entries[key]; current != nil && current.ended && matches(current.value) {
		delete(c.entries, key)
	}
}

// ForgetAll makes every later caller get a new read. It is for after a change, which a running read may have missed.
func (c *Cache[K, V]) ForgetAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, current := range c.entries {
		if current.ended {
			delete(c.entries, key)
		} else {
			current.outdated = true
		}
	}
}
