package repair

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// explain records an Event for a reason that a user needs to know of. The actions have Events of their own.
func (l *Loop) explain(s situation, why reason) {
	// A Node that has not joined is not expected to be Ready, so nobody wonders why it is not repaired.
	switch {
	case why == settingsUnclear && s.joined():
		l.eventOnce(s.candidate, corev1.EventTypeWarning, "RepairFrozen",
			"The VM is neither reset nor powered on until this mistake is corrected, since it may have been meant to switch repair off: "+s.settingsErr.Error())
	case why == repairsFrozen && s.joined():
		l.eventOnce(s.candidate, corev1.EventTypeWarning, "RepairFrozen", "The VM is not repaired for now, since "+s.frozen.Error())
	case why == manyNodesDown:
		l.eventOnce(s.candidate, corev1.EventTypeWarning, "RepairFrozen",
			fmt.Sprintf("The VM is not reset for now, since %d of %d Nodes are down, which points at a common cause; check the network and the API server", s.nodes.down, s.nodes.total))
	case why == keptForDiagnosis:
		l.eventOnce(s.candidate, corev1.EventTypeNormal, "RepairSkipped",
			"The VM is not reset, since "+s.preservedBy+" asks to keep a failed Machine for diagnosis; to reset it first, set repair: true in its class")
	case why == powerOnsUsedUp:
		l.eventOnce(s.candidate, corev1.EventTypeWarning, "RepairGaveUp",
			fmt.Sprintf("The VM is %s after %d attempts to start it, so it is left to MCM to replace", s.vm, s.history.PowerOns))
	case why == resetsUsedUp:
		l.eventOnce(s.candidate, corev1.EventTypeWarning, "RepairGaveUp",
			fmt.Sprintf("The Node is not Ready after %d resets, so it is left to MCM to replace", s.history.Resets))
	case why == nodeRecovered:
		l.eventOnce(s.candidate, corev1.EventTypeNormal, "Repaired", "The Node is Ready again")
	}
}

// eventOnce records an Event unless it repeats the last one of the Machine's repair.
func (l *Loop) eventOnce(c *candidate, eventType, eventReason, message string) {
	l.events.Event(c.machine, Name, eventType, eventReason, message)
}
