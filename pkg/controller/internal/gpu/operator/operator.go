// Package operator holds what is known of the GPU operator's release. Package releases finds that out, and package
// startup decides by it whether a Node can expect a GPU.
package operator

import (
	"sync"
	"time"
)

// Status is what the Nodes need to know about the GPU operator's release.
type Status struct {
	State State
	// Since is when the release was last installed or upgraded, or first seen in this state.
	Since time.Time
}

// State says whether a GPU operator is there to bring a Node its GPU, and whose it is.
type State int

const (
	// Unknown is the state until the releases have first been read.
	Unknown State = iota
	// Ours is an operator that we have deployed or are installing. Its pods tolerate our taint.
	Ours
	// Theirs is an operator that somebody else looks after. Its pods may not tolerate our taint.
	Theirs
	// Missing means that our operator could not be installed, so that no GPU can be expected.
	Missing
)

// Tracker holds the latest Status. It is safe for concurrent use.
type Tracker struct {
	onChange func()

	mu     sync.Mutex
	status Status
}

// NewTracker returns a Tracker in the state Unknown, which calls onChange after each change.
func NewTracker(onChange func()) *Tracker { return &Tracker{onChange: onChange} }

// Current returns the latest Status.
func (t *Tracker) Current() Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.status
}

// Set records the state. Since starts anew if the state differs from the last one, or if the release has just been changed.
func (t *Tracker) Set(state State, releaseChanged bool) {
	t.mu.Lock()
	changed := releaseChanged || t.status.State != state
	if changed {
		t.status = Status{State: state, Since: time.Now()}
	}
	t.mu.Unlock()
	if changed {
		t.onChange()
	}
}
