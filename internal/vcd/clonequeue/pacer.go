package clonequeue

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
	// firstClones is how many clones may be under way before any has been timed. At
	// the usual 70 s, even one after another they end within Gardener's timeout.
	firstClones = 12
)

// pacer decides how many clones a client has under way. VCD queues any number
// without complaint, but a clone that it has accepted is made even if its
// Machine has timed out by then; one that waits here can still be withdrawn.
// The zero value works.
type pacer struct {
	mu       sync.Mutex
	underWay int
	waiting  []*applicant
	// perClone is the time that one more clone adds; zero if unknown.
	perClone time.Duration
	// shortest is the least time that a recent clone has taken.
	shortest time.Duration
	recent   []timing
}

type timing struct {
	count        int
	began, ended time.Time
}

type applicant struct {
	want    int
	needed  time.Time
	granted chan int
}

// admit waits until at least one of want clones could end by needed, or until
// VCD is idle, and returns how many may start. The most urgent applicant is served first.
func (p *pacer) admit(ctx context.Context, want int, needed time.Time) (int, error) {
	a := &applicant{want: want, needed: needed, granted: make(chan int, 1)}
	p.change(func() {
		if p.underWay == 0 && len(p.recent) > 0 && time.Since(p.recent[len(p.recent)-1].ended) > time.Minute {
			// A new burst starts small again, so that its first nodes come soon.
			p.perClone, p.recent = 0, nil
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
				p.underWay -= <-a.granted
			}
		})
		return 0, context.Cause(ctx)
	}
}

func (p *pacer) release(count int) {
	p.change(func() { p.underWay -= count })
}

// observe learns from a recompose that has just succeeded.
func (p *pacer) record(count int, began time.Time) {
	p.change(func() {
		p.recent = slices.DeleteFunc(p.recent, func(t timing) bool { return time.Since(t.ended) > horizon })
		p.recent = append(p.recent, timing{count: count, began: began, ended: time.Now()})

		// Every clone that is counted ran wholly within the span, so VCD is never overrated.
		made := 0
		p.shortest = time.Since(began)
		for _, t := range p.recent {
			made += t.count
			p.shortest = min(p.shortest, t.ended.Sub(t.began))
			if t.began.Before(began) {
				began = t.began
			}
		}
		p.perClone = max(time.Since(began)/time.Duration(made), time.Nanosecond)
	})
}

// quickest returns the least time that a clone can be expected to take.
func (p *pacer) shortestClone() time.Duration {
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
			a.granted <- count
			p.underWay += count
		}
		return count > 0
	})
}

func (p *pacer) room(a *applicant) int {
	room := min(wave, firstClones-p.underWay)
	if p.perClone != 0 {
		// The margin is for clones that take longer than the last ones did.
		available := time.Until(a.needed) * 9 / 10
		room = int(min(horizon, available)/p.perClone) - p.underWay
	}
	if p.underWay == 0 {
		room = max(room, 1)
	}
	// The VMs of a batch become usable together, so batches grow only by doubling.
	largest := wave
	for _, t := range p.recent {
		largest = max(largest, t.count)
	}
	room = min(room, 2*largest)
	if room >= a.want {
		return a.want
	}
	if room > wave {
		return room / wave * wave
	}
	return room
}
