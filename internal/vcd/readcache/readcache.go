package readcache

import (
	"context"
	"fmt"
	"maps"
	"math"
	"sync"
	"time"
)

// Ages that a caller accepts of a shared read.
const (
	// fresh accepts only a read that begins after the call.
	Fresh   time.Duration = 0
	Forever time.Duration = math.MaxInt64
)

// Retention is how long a result is sure to be kept.
const Retention = 5 * time.Minute

// shared lets concurrent callers share one read per key, and later callers
// reuse its result. Failures are shared too, but never kept. Results must be
// treated as read-only. The zero value works.
type Cache[K comparable, V any] struct {
	// transient results are only ever wanted fresh, and are too large to keep.
	Transient bool

	mu    sync.Mutex
	reads map[K]*sharedRead[V]
}

type sharedRead[V any] struct {
	began time.Time
	done  chan struct{}
	// The rest is guarded by the mutex until done is closed.
	ended bool
	// outdated marks a running read that a change has overtaken.
	outdated bool
	value    V
	err      error
}

// get returns the result of a read that began at most maxAge before the call.
// The read runs for the pool's lifetime, so that one caller who leaves does not
// fail the others.
func (s *Cache[K, V]) Get(ctx, lifetime context.Context, key K, maxAge time.Duration, read func(context.Context) (V, error)) (V, error) {
	s.mu.Lock()
	current := s.reads[key]
	tooOld := current != nil && (maxAge == Fresh || current.outdated || time.Since(current.began) > maxAge)
	s.mu.Unlock()

	var none V
	if tooOld {
		// Waiting for the old read gathers everyone who needs the next one.
		if err := current.wait(ctx); err != nil {
			return none, err
		}
	}
	if current == nil || tooOld {
		current = s.successor(lifetime, key, current, read)
	}
	if err := current.wait(ctx); err != nil {
		return none, err
	}
	return current.value, current.err
}

// successor returns the read that has replaced old, starting it if need be.
func (s *Cache[K, V]) successor(ctx context.Context, key K, old *sharedRead[V], read func(context.Context) (V, error)) *sharedRead[V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if current := s.reads[key]; current != nil && current != old {
		return current
	}
	if s.reads == nil {
		s.reads = map[K]*sharedRead[V]{}
	}
	// No caller accepts an older result than this, but for the login, which has no other key.
	maps.DeleteFunc(s.reads, func(_ K, r *sharedRead[V]) bool { return r.ended && time.Since(r.began) > Retention })
	next := &sharedRead[V]{began: time.Now(), done: make(chan struct{})}
	s.reads[key] = next

	go func() {
		defer close(next.done)
		value, err := read(ctx)

		s.mu.Lock()
		defer s.mu.Unlock()
		next.value, next.err, next.ended = value, err, true
		if err != nil || next.outdated || s.Transient {
			delete(s.reads, key)
		}
	}()
	return next
}

func (r *sharedRead[V]) wait(ctx context.Context) error {
	select {
	case <-r.done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("VCD has not answered yet: %w", context.Cause(ctx))
	}
}

// forgetIf drops the kept result for the key if it matches.
func (s *Cache[K, V]) ForgetIf(key K, matches func(V) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if current := s.reads[key]; current != nil && current.ended && matches(current.value) {
		delete(s.reads, key)
	}
}

// forgetAll makes every later caller read anew.
func (s *Cache[K, V]) ForgetAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, current := range s.reads {
		if current.ended {
			delete(s.reads, key)
		} else {
			current.outdated = true
		}
	}
}
