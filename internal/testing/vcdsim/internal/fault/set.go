package fault

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
)

// Set holds the faults that are in force. The simulator's lock guards it.
type Set struct {
	rules []*rule
	fired map[Effect]int
	// cutStalled is closed, and then replaced, to end the requests that are stalled.
	cutStalled chan struct{}
}

// rule is a fault in force.
type rule struct {
	Fault
	path           *regexp.Regexp
	skipped, fired int
	cleared        bool
	// held has a function for each task that waits for the rule to be cleared. The function ends that task.
	held []func()
}

// Request is what a fault is matched against.
type Request struct {
	Method string
	// URI is the path, with the query string if there is one.
	URI string
	// VMNames returns the VMs that the request concerns. It may have to parse a body, so it is called only if needed.
	VMNames func() []string
}

// NewSet returns a set without faults.
func NewSet() *Set {
	return &Set{fired: map[Effect]int{}, cutStalled: make(chan struct{})}
}

// Add puts the faults in force. If one of them is invalid, it adds none.
func (s *Set) Add(faults ...Fault) error {
	var rules []*rule
	for _, f := range faults {
		path, err := regexp.Compile(f.Path)
		switch {
		case err != nil:
			return fmt.Errorf("the fault's path: %w", err)
		case !f.Effect.onRequest() && !f.Effect.onTask():
			return fmt.Errorf("unknown fault effect %q", f.Effect)
		case f.Skip < 0 || f.Count < 0:
			return errors.New("a fault's skip and count cannot be negative")
		}
		if final := f.Status >= 200 && f.Status <= 599; f.Status != 0 && !final {
			return fmt.Errorf("the fault's status %d is not a final HTTP status", f.Status)
		}
		rules = append(rules, &rule{Fault: f, path: path})
	}
	s.rules = append(s.rules, rules...)
	return nil
}

// Clear removes all faults. It returns the functions that end the held tasks, which the caller must run.
func (s *Set) Clear() (held []func()) {
	for _, r := range s.rules {
		r.cleared = true
		held = append(held, r.held...)
	}
	s.rules = nil
	return held
}

// Fired returns how many requests and tasks each effect has hit.
func (s *Set) Fired() map[Effect]int { return maps.Clone(s.fired) }

// NextCut returns the channel that the next call of CutStalled closes.
func (s *Set) NextCut() <-chan struct{} { return s.cutStalled }

// CutStalled ends the requests that are stalled now. Later ones stall again.
func (s *Set) CutStalled() {
	close(s.cutStalled)
	s.cutStalled = make(chan struct{})
}

// ForRequest returns the oldest fault that hits a request, or the zero Fault.
func (s *Set) ForRequest(request Request) Fault {
	var hit Fault
	for _, r := range s.rules {
		if !r.Effect.onRequest() || !r.matches(request) {
			continue
		}
		// A rule counts a match against its Skip even if an older rule fires.
		if skipped := r.skip(); !skipped && hit.Effect == "" {
			s.fire(r)
			hit = r.Fault
		}
	}
	return hit
}

// ForTask returns the faults that hit the task of a request. It takes one for each effect and VM,
// so that a task can be held and then fail, or fail for several of its VMs.
func (s *Set) ForTask(request Request) OnTask {
	var hits OnTask
	for _, r := range s.rules {
		if !r.Effect.onTask() || !r.matches(request) {
			continue
		}
		duplicate := slices.ContainsFunc(hits.rules, func(other *rule) bool { return other.Effect == r.Effect && other.VM == r.VM })
		if skipped := r.skip(); !skipped && !duplicate {
			s.fire(r)
			hits.rules = append(hits.rules, r)
		}
	}
	return hits
}

func (s *Set) fire(r *rule) {
	r.fired++
	s.fired[r.Effect]++
}

func (r *rule) matches(request Request) bool {
	usedUp := r.Count > 0 && r.fired == r.Count
	otherMethod := r.Method != "" && !strings.EqualFold(r.Method, request.Method)
	if usedUp || otherMethod || !r.path.MatchString(request.URI) {
		return false
	}
	return r.VM == "" || slices.Contains(request.VMNames(), r.VM)
}

// skip uses up one of the matches that the rule lets pass, and reports whether there was one left.
func (r *rule) skip() bool {
	if r.skipped == r.Skip {
		return false
	}
	r.skipped++
	return true
}

// OnTask holds the faults that have hit one task. The zero value holds none.
type OnTask struct{ rules []*rule }

// Hold reports whether a fault keeps the task from ending. If so, Clear will hand finish back.
func (t OnTask) Hold(finish func()) bool {
	i := slices.IndexFunc(t.rules, func(r *rule) bool { return r.Effect == HoldTask })
	if i < 0 || t.rules[i].cleared {
		return false
	}
	t.rules[i].held = append(t.rules[i].held, finish)
	return true
}

// Aborts reports whether the task is to end as aborted.
func (t OnTask) Aborts() bool {
	return slices.ContainsFunc(t.rules, func(r *rule) bool { return r.Effect == AbortTask })
}

// Failure returns the error with which a fault fails the task's work on the VM of that name,
// or nil. With an empty name it asks about the task as a whole.
func (t OnTask) Failure(vmName string) *refusal.Refusal {
	for _, r := range t.rules {
		coversVM := r.VM == "" || r.VM == vmName
		fails := r.Effect == FailTask && coversVM
		if fails || r.Effect == AbortTask {
			return r.Refusal()
		}
	}
	return nil
}
