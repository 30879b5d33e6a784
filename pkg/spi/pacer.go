package spi

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// horizon is the most work that is handed to VCD at once. It bounds how long
	// a vApp is locked, and how much is lost on clones that nobody wants any more.
	horizon = 10 * time.Minute

	// wave is the size of a first batch, and the unit of later ones. VCD runs a
	// fixed number of clones at a time, and a batch that is no multiple of it
	// ends with idle slots.
	wave = 8
	// firstClones is how many clones may be under way before any has been timed.
	firstClones = 3 * wave
)

// pacer decides how many clones a client has under way. VCD queues any number
// without complaint, but a clone that it has accepted is made even if its
// Machine has timed out by then; one that waits here can still be withdrawn.
// The zero value works.
type pacer struct {
	mu       sync.Mutex
	underWay int
	waiting  []*applicant
	// perClone is the time that one more clone adds, as last seen; zero if unknown.
	perClone time.Duration
	// shortest is the least time that a recent clone has taken.
	shortest time.Duration
	lastSeen time.Time
}

type applicant struct {
	want    int
	needed  time.Time
	granted chan admission
}

// admission allows count clones, behind those that were already under way.
type admission struct {
	count int
	ahead int
}

// admit waits until at least one of want clones could end by needed, or until
// VCD is idle. The most urgent applicant is served first.
func (p *pacer) admit(ctx context.Context, want int, needed time.Time) (admission, error) {
	a := &applicant{want: want, needed: needed, granted: make(chan admission, 1)}
	p.change(func() {
		if p.underWay == 0 && time.Since(p.lastSeen) > time.Minute {
			// A new burst starts small again, so that its first nodes come soon.
			p.perClone = 0
		}
		p.waiting = append(p.waiting, a)
		slices.SortStableFunc(p.waiting, func(a, b *applicant) int { return a.needed.Compare(b.needed) })
	})

	select {
	case granted := <-a.granted:
		return granted, nil
	case <-ctx.Done():
		p.change(func() {
			if i := slices.Index(p.waiting, a); i >= 0 {
				p.waiting = slices.Delete(p.waiting, i, i+1)
			} else {
				p.underWay -= (<-a.granted).count
			}
		})
		return admission{}, context.Cause(ctx)
	}
}

func (p *pacer) release(a admission) {
	p.change(func() { p.underWay -= a.count })
}

// observe learns from a recompose that ended after load clones, its own included.
func (p *pacer) observe(load int, took time.Duration) {
	p.change(func() {
		if p.perClone == 0 || took < p.shortest {
			p.shortest = took
		}
		p.perClone, p.lastSeen = max(took/time.Duration(load), time.Nanosecond), time.Now()
	})
}

// quickest returns the least time that a clone can be expected to take.
func (p *pacer) quickest() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.shortest
}

// change edits the pacer and then admits whoever fits. An applicant that does
// not fit must not hold up a later one that has more time.
func (p *pacer) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	p.waiting = slices.DeleteFunc(p.waiting, func(a *applicant) bool {
		count := p.room(a)
		if count > 0 {
			a.granted <- admission{count: count, ahead: p.underWay}
			p.underWay += count
		}
		return count > 0
	})
}

func (p *pacer) room(a *applicant) int {
	room := min(wave, firstClones-p.underWay)
	if p.perClone != 0 {
		room = int(min(horizon, time.Until(a.needed))/p.perClone) - p.underWay
	}
	if p.underWay == 0 {
		room = max(room, 1)
	}
	if room >= a.want {
		return a.want
	}
	if room > wave {
		return room / wave * wave
	}
	return room
}
