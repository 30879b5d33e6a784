package repair

import (
	"cmp"
	"context"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
)

// headStart outlasts a look of MCM's, so that a hold works with however short a timeout.
const headStart = time.Minute

// HealthClock returns from when MCM's health timeout is to count for a Machine
// that is Unknown: from now while it is held, and from long ago if its VM is
// gone. It reads only caches, so its answer is right from the first moment.
func (l *Loop) HealthClock(machine *v1alpha1.Machine) time.Time {
	switch p := l.patient(machine); {
	case p == nil:
	case l.hold(p) != "":
		return time.Now().Add(headStart)
	case p.history.Gone:
		return time.Unix(1, 0)
	}
	since := machine.Status.CurrentStatus.LastUpdateTime.Time
	if since.After(time.Now()) {
		return since.Add(-headStart) // MCM has written back what it was shown
	}
	return since
}

// Held returns why the replacement of an Unknown Machine is held, or "".
func (l *Loop) Held(name string) string { return l.noteOn(name).held }

// hold returns why the Machine must not be replaced now, or "".
func (l *Loop) hold(p *patient) string {
	var why string
	if p.exempt() {
		why = "an annotation has switched its repair off"
	} else if frozen := l.Unreplaceable(p.class.Name); frozen != nil {
		why = frozen.Error() + ", and no new VM could be made"
	}
	if why != "" {
		// Repair gets its full time once this has ended.
		l.amend(p.Name, func(n *note) { n.blocked = time.Now() })
		return why
	}
	if n := l.noteOn(p.Name); p.underRepair(latest(cmp.Or(n.down, p.since()), n.blocked, l.started)) {
		return "it is being repaired"
	}
	return ""
}

// underRepair is true while an attempt is to come or is being given its time.
// Should attempts not be made for some reason, it ends when all would have been.
// That time counts from free, since when repair has been able to start.
func (p *patient) underRepair(free time.Time) bool {
	s, h := p.settings, p.history
	if !s.Enabled || s.DryRun || h.Gone || p.aside || p.healthy() || !p.joined() {
		return false
	}
	if time.Since(h.Last) < s.ResetAfter {
		return true
	}
	if p.keptBy != "" {
		return false // no reset is to come
	}
	made := h.Resets
	if h.LastWasPowerOn() {
		made = h.PowerOns
	}
	return made < s.Attempts && time.Since(free) < time.Duration(s.Attempts+1)*s.ResetAfter
}

// reconcileHold says when a hold begins, and wakes MCM when one ends, which it would notice only within a minute.
func (l *Loop) reconcileHold(_ context.Context, name string) (time.Duration, error) {
	p := l.patient(l.Store.CachedMachine(name))
	why := ""
	if p != nil && p.Status.CurrentStatus.Phase == v1alpha1.MachineUnknown {
		why = l.hold(p)
	}
	was := l.amend(name, func(n *note) { n.held = why }).held
	switch {
	case p == nil:
	case why != "":
		if why != was {
			l.Store.Event(p.Machine, corev1.EventTypeNormal, "ReplacementHeld", "The Machine is not replaced for now, since "+why)
		}
		return time.Second, nil
	case was != "" || p.history.Gone:
		l.Wake(p.Machine)
	}
	return 0, nil
}
