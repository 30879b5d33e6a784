package repair

import (
	"context"
	"fmt"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
)

// reconcile observes one Machine, decides what to do about it, and does that.
func (l *Loop) reconcile(ctx context.Context, name string) (time.Duration, error) {
	// Observe what the caches show.
	c := l.candidateFor(l.Store.CachedMachine(name))
	if c == nil {
		l.events.Forget(name)
		l.updateState(name, func(state *machineState) { *state = machineState{} })
		return 0, nil
	}
	s := situation{candidate: c, state: l.stateOf(name), now: time.Now(), started: l.started, frozen: l.Frozen(c.class.Name)}

	// Decide. The VM is read only if it matters, and before any attempt is counted, so that an unreachable VCD uses up none.
	d := decide(s)
	if d.action == readVM {
		vm, err := l.Driver.Observe(ctx, c.machine, c.class, l.Store.SecretOf(c.class))
		if err != nil {
			return 0, fmt.Errorf("read the VM: %w", err)
		}
		s.vm, s.nodes, s.now = vm.State, l.countNodes(), time.Now()
		d = decide(s)
	}

	// Act.
	l.remember(s, d.reason)
	l.explain(s, d.reason)
	switch d.action {
	case powerOn:
		return d.recheck, l.powerOnVM(ctx, s)
	case reset:
		return l.resetVM(ctx, s, d.recheck)
	case replace:
		return d.recheck, l.requestReplacement(ctx, c)
	case cancelReplace:
		return d.recheck, l.saveHistory(ctx, c, record.Repairs{}, unmarkForReplacement)
	case clearHistory:
		return d.recheck, l.saveHistory(ctx, c, record.Repairs{})
	default:
		return d.recheck, nil
	}
}

// remember keeps what later decisions and the hold must know of this moment.
func (l *Loop) remember(s situation, why reason) {
	name := s.machine.Name
	switch {
	case why == nodeReady:
		l.events.Forget(name)
		// reconcileHold clears the reason itself, since it must wake MCM when a hold ends.
		l.updateState(name, func(state *machineState) { *state = machineState{holdReason: state.holdReason} })
	case why == repairsFrozen:
		l.updateState(name, func(state *machineState) { state.lastBlocked, state.lastOutage = s.now, s.now })
	case why == manyNodesDown || s.vmIsStopped():
		l.updateState(name, func(state *machineState) { state.lastOutage = s.now })
	}
}
