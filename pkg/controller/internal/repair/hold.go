package repair

import (
	"cmp"
	"context"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
)

// MCM replaces a Machine that has been in the phase Unknown for its health timeout. The loop
// holds that replacement off, or hastens it, by showing MCM another time for the start of the phase.

const (
	// holdMargin is how far in the future the time lies that a held Machine is shown with,
	// so that even a very short health timeout cannot expire during one of MCM's reconciles.
	holdMargin = time.Minute
	// holdRecheck can be short, since checking a hold reads only memory.
	holdRecheck = time.Second
)

// HealthClock returns the time from which MCM is to count the health timeout of an Unknown Machine. That time is in the future
// while the replacement is held, and long ago if the VM is gone. It reads only caches, so it is right from the first moment after a restart.
func (l *Loop) HealthClock(machine *v1alpha1.Machine) time.Time {
	if c := l.candidateFor(machine); c != nil {
		if reason := l.checkHold(c); reason != "" {
			return time.Now().Add(holdMargin)
		}
		if c.history.Gone {
			return time.Unix(1, 0)
		}
	}
	since := machine.Status.CurrentStatus.LastUpdateTime.Time
	if since.After(time.Now()) {
		// MCM has saved a time that it was shown during a hold.
		return since.Add(-holdMargin)
	}
	return since
}

// Held returns why the replacement of an Unknown Machine is held, or "" if it is not.
func (l *Loop) Held(name string) string { return l.stateOf(name).holdReason }

// checkHold returns why the Machine must not be replaced now, or "". If the cause lies outside
// the repair, it also notes the time, so that the repair gets its full time once that cause has gone.
func (l *Loop) checkHold(c *candidate) string {
	var blockedBy string
	if c.optedOut() {
		blockedBy = "an annotation has switched its repair off"
	} else if err := l.Unreplaceable(c.class.Name); err != nil {
		blockedBy = err.Error() + ", and no new VM could be made"
	}
	if blockedBy != "" {
		l.updateState(c.machine.Name, func(state *machineState) { state.lastBlocked = time.Now() })
		return blockedBy
	}

	state := l.stateOf(c.machine.Name)
	repairableSince := latest(cmp.Or(state.downSince, c.lastTransition()), state.lastBlocked, l.started)
	if c.underRepair(repairableSince, time.Now()) {
		return "it is being repaired"
	}
	return ""
}

// underRepair reports whether the last attempt may still take effect, or another is to come.
// repairableSince is the time since which the Node has been down and nothing has blocked its repair.
func (c *candidate) underRepair(repairableSince, now time.Time) bool {
	settings, history := c.settings, c.history
	if !settings.Enabled || settings.DryRun || history.Gone || c.updatingOrPreserved() || c.healthy() || !c.joined() {
		return false
	}
	if now.Sub(history.Last) < settings.ResetAfter {
		return true
	}
	if c.preservedBy != "" {
		return false // No reset is to come.
	}

	made := history.Resets
	if history.LastWasPowerOn() {
		made = history.PowerOns
	}
	// If the attempts are not made, as when many Nodes are down, the hold still ends when all of them would have been.
	timeForAll := time.Duration(settings.Attempts+1) * settings.ResetAfter
	return made < settings.Attempts && now.Sub(repairableSince) < timeForAll
}

// reconcileHold records an Event when a hold begins. It wakes MCM when a hold ends or a VM is gone, which MCM would take up to a minute to notice.
func (l *Loop) reconcileHold(_ context.Context, name string) (time.Duration, error) {
	c := l.candidateFor(l.Store.CachedMachine(name))
	var current, previous string
	if c != nil && c.machine.Status.CurrentStatus.Phase == v1alpha1.MachineUnknown {
		current = l.checkHold(c)
	}
	l.updateState(name, func(state *machineState) { previous, state.holdReason = state.holdReason, current })
	if c == nil {
		return 0, nil
	}

	if current != "" {
		if current != previous {
			l.Store.Event(c.machine, corev1.EventTypeNormal, "ReplacementHeld", "The Machine is not replaced for now, since "+current)
		}
		return holdRecheck, nil
	}
	if previous != "" || c.history.Gone {
		l.Wake(c.machine)
	}
	return 0, nil
}
