package repair

import "time"

// machineState is what the loop keeps in memory about an unhealthy Machine. A restart loses it,
// which is safe: every Node then gets its full time anew. What must last is in record.Repairs.
type machineState struct {
	// downSince is when the Node ceased to be Ready. The Node's own transition time cannot
	// serve for this, since it starts anew when Ready changes between False and Unknown.
	downSince time.Time
	// lastOutage is when something other than a hung guest last explained why the Node is down:
	// a freeze, a VM that was off, or many Nodes that were down at once. The wait for a reset counts from then.
	lastOutage time.Time
	// lastBlocked is when repair was last kept from acting. The hold on the replacement counts from then.
	lastBlocked time.Time
	// resetSlotUntil is how long the Machine counts as being reset, whatever its cached history says.
	resetSlotUntil time.Time
	// vmChanged is set once the inventory loop has seen the VM change its state.
	vmChanged bool
	// holdReason says why the Machine's replacement is held. It is empty if it is not.
	holdReason string
}

func (l *Loop) stateOf(name string) machineState {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.states[name]
}

// updateState edits the state of a Machine. It drops a state that has become empty, so that nothing is kept of healthy Machines.
func (l *Loop) updateState(name string, edit func(*machineState)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	state := l.states[name]
	edit(&state)
	if state == (machineState{}) {
		delete(l.states, name)
	} else {
		l.states[name] = state
	}
}
