package chaos_test

import (
	"iter"
	"time"

	. "github.com/onsi/ginkgo/v2"
)

// plot is a sequence of steps that spans many beats of the storm. It runs only while the storm waits in
// advance, so it needs no locks, and the storm goes on whenever the plot waits.
type plot struct {
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
}

func newPlot(steps func(*plot)) *plot {
	p := &plot{}
	// A plot is abandoned only when the spec has failed, so it need not be stopped.
	p.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
		p.yield = yield
		steps(p)
	})
	return p
}

// advance runs the plot until it waits, and returns false once it has ended.
func (p *plot) advance() bool {
	_, more := p.resume()
	return more
}

// pause lets the storm rage for that many beats.
func (p *plot) pause(beats int) {
	for range beats {
		p.yield(struct{}{})
	}
}

// await lets the storm rage until the condition holds.
func (p *plot) await(what string, condition func() bool) {
	GinkgoHelper()
	began := time.Now()
	for ; !condition(); p.pause(1) {
		if time.Since(began) > standstill {
			Fail("Waited in vain until " + what)
		}
	}
	if waited := time.Since(began); waited > 5*time.Second {
		GinkgoWriter.Printf("%s Waited %s until %s\n", time.Now().Format(time.TimeOnly), waited.Round(time.Second), what)
	}
}
