package clonequeue

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// maxQueuedWork is how long VCD may need for all the clones that it has been given. It limits
	// how long a vApp is locked, and how much time goes into clones that nobody wants any more.
	maxQueuedWork = 10 * time.Minute

	// batchUnit is the size of a first batch, and later ones are multiples of it. VCD runs a fixed
	// number of clones at a time, so a batch of another size would end with some of those slots idle.
	batchUnit = 8
	// maxUntimedClones is how many clones may be under way while their speed is unknown. At the
	// usual 70 s for each, they end within Gardener's timeout even if VCD runs one after another.
	maxUntimedClones = 12

	// burstGap is how long no clone must have run for the next one to begin a new burst.
	burstGap = time.Minute
)

// pacer decides how many clones a Cloner has under way, in all vApps together.
//
// VCD accepts any number of clones, and then makes each one even if its Machine has timed out by then.
// A clone that waits here instead can still be withdrawn. The zero value works.
type pacer struct {
	mu       sync.Mutex
	underWay int
	// waiters is sorted, with the most urgent first.
	waiters []*waiter
	// recent holds the recomposes of the current burst that have ended within maxQueuedWork.
	recent []recompose
	// timePerClone is the time that one more clone adds, or zero if that is unknown.
	timePerClone time.Duration
	// shortest is the duration of the shortest recent recompose.
	shortest time.Duration
}

// recompose is a batch of clones that has succeeded.
type recompose struct {
	count        int
	began, ended time.Time
}

// waiter is a queue that asks to start up to want clones, the first of which must end by needed.
type waiter struct {
	want    int
	needed  time.Time
	granted chan int
}

// admit waits until at least one of want clones could end by needed, or until no clone is under way.
// It returns how many may start, and the caller must release that number when they have ended.
func (p *pacer) admit(ctx context.Context, want int, needed time.Time) (int, error) {
	w := &waiter{want: want, needed: needed, granted: make(chan int, 1)}
	p.update(func() {
		if p.burstIsOver() {
			// A new burst starts with a small batch again, so that its first nodes come soon.
			p.timePerClone, p.recent = 0, nil
		}
		p.waiters = append(p.waiters, w)
		slices.SortStableFunc(p.waiters, func(a, b *waiter) int { return a.needed.Compare(b.needed) })
	})

	select {
	case granted := <-w.granted:
		return granted, nil
	case <-ctx.Done():
		p.update(func() {
			if i := slices.Index(p.waiters, w); i >= 0 {
				p.waiters = slices.Delete(p.waiters, i, i+1)
			} else {
				p.underWay -= <-w.granted // The waiter was admitted just as it gave up.
			}
		})
		return 0, context.Cause(ctx)
	}
}

func (p *pacer) burstIsOver() bool {
	return p.underWay == 0 && len(p.recent) > 0 && time.Since(p.recent[len(p.recent)-1].ended) > burstGap
}

func (p *pacer) release(count int) {
	p.update(func() { p.underWay -= count })
}

// record learns VCD's speed from a recompose that has just succeeded.
func (p *pacer) record(count int, began time.Time) {
	p.update(func() {
		p.recent = slices.DeleteFunc(p.recent, func(r recompose) bool { return time.Since(r.ended) > maxQueuedWork })
		p.recent = append(p.recent, recompose{count: count, began: began, ended: time.Now()})

		// The time is counted from the earliest start. Every clone that is counted
		// has then run wholly within it, so VCD is never taken to be faster than it is.
		earliest, clones := began, 0
		p.shortest = time.Since(began)
		for _, r := range p.recent {
			clones += r.count
			p.shortest = min(p.shortest, r.ended.Sub(r.began))
			if r.began.Before(earliest) {
				earliest = r.began
			}
		}
		p.timePerClone = max(time.Since(earliest)/time.Duration(clones), time.Nanosecond)
	})
}

// shortestClone returns the least time that a clone can be expected to take, or zero if that is unknown.
func (p *pacer) shortestClone() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.shortest
}

// update calls edit with the mutex held, and then admits the waiters for which there is room.
// It looks at all of them, since one that is short of time must not hold up a later one that has more.
func (p *pacer) update(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()

	var stillWaiting []*waiter
	for _, w := range p.waiters {
		if count := p.roomFor(w); count > 0 {
			w.granted <- count
			p.underWay += count
		} else {
			stillWaiting = append(stillWaiting, w)
		}
	}
	p.waiters = stillWaiting
}

// roomFor returns how many of the waiter's clones may start now. Zero or less means none.
func (p *pacer) roomFor(w *waiter) int {
	room := min(batchUnit, maxUntimedClones-p.underWay)
	if p.timePerClone != 0 {
		// A tenth of the time is kept in reserve, for clones that take longer than the last ones did.
		available := time.Until(w.needed) * 9 / 10
		room = int(min(maxQueuedWork, available)/p.timePerClone) - p.underWay
	}
	if p.underWay == 0 {
		room = max(room, 1) // Nothing else would end the wait, or correct an estimate that is too slow.
	}

	// No VM of a batch is usable before the whole batch has ended, so a batch is at most twice as large as the largest so far.
	largest := batchUnit
	for _, r := range p.recent {
		largest = max(largest, r.count)
	}
	room = min(room, 2*largest)

	if room >= w.want {
		return w.want
	}
	if room > batchUnit {
		return room / batchUnit * batchUnit
	}
	return room
}
