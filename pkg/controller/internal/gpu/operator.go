package gpu

import "time"

// operator is what the Nodes need to know about the GPU operator's release.
type operator struct {
	state operatorState
	// since is when it was last installed or upgraded, or first seen in this state.
	since time.Time
}

type operatorState int

const (
	// operatorUnknown lasts until the releases have been looked at.
	operatorUnknown operatorState = iota
	// operatorOurs is deployed or being installed by us, and so tolerates our taint.
	operatorOurs
	// operatorTheirs is somebody else's business, and may not tolerate it.
	operatorTheirs
	// operatorMissing means that no GPU can be expected.
	operatorMissing
)

func (l *Loop) currentOperator() operator {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.operator
}

// setOperator restarts the clock if the state is new, or the release has been changed.
func (l *Loop) setOperator(state operatorState, changed bool) {
	l.mu.Lock()
	if changed = changed || l.operator.state != state; changed {
		l.operator = operator{state: state, since: time.Now()}
	}
	l.mu.Unlock()
	if changed {
		l.addAllNodes()
	}
}
