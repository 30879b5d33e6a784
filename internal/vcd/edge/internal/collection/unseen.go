package collection

import (
	"context"
	"maps"
	"sync"
	"time"
)

// Unseen remembers the creates that were sent, and that no list has shown yet. The zero value works.
type Unseen struct {
	mu    sync.Mutex
	until map[Identity]time.Time
	// making has a channel for each object that a caller is making. It is closed when that call ends.
	making map[Identity]chan struct{}
}

// lock waits until no other caller is making the same object. Both would find it missing, and both would send it.
func (u *Unseen) lock(ctx context.Context, object Identity) (unlock func(), _ error) {
	for {
		u.mu.Lock()
		other := u.making[object]
		if other == nil {
			break
		}
		u.mu.Unlock()
		select {
		case <-other:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	defer u.mu.Unlock()

	if u.making == nil {
		u.making = map[Identity]chan struct{}{}
	}
	u.making[object] = make(chan struct{})
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		close(u.making[object])
		delete(u.making, object)
	}, nil
}

func (u *Unseen) set(object Identity, until time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.until == nil {
		u.until = map[Identity]time.Time{}
	}
	u.until[object] = until
	maps.DeleteFunc(u.until, func(_ Identity, t time.Time) bool { return t.Before(time.Now()) })
}

// deadline returns until when the object may still appear.
func (u *Unseen) deadline(object Identity) time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.until[object]
}

// Lags reports whether a list lacks an object that this process has sent, and that may still appear.
func Lags[Listed Object](u *Unseen, list []Listed) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	for object, until := range u.until {
		if time.Now().Before(until) && len(matching(list, object)) == 0 {
			return true
		}
	}
	return false
}
