package repair

import (
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// vmRecheck is how soon the VM of an unhealthy Node is read again, in case the inventory loop is off or misses a change.
const vmRecheck = 30 * time.Second

// situation is all that a decision depends on.
type situation struct {
	*candidate
	state machineState
	now   time.Time
	// started is when this process began to repair.
	started time.Time
	// frozen says why no VM of the class may be repaired now, or is nil.
	frozen error

	// vm and nodes are filled in only after decide has asked for readVM.
	vm    driver.State
	nodes nodeCounts
}

// decision is what to do about a Machine now, and why.
type decision struct {
	action action
	reason reason
	// recheck is when to decide again even if nothing changes. Zero means never.
	recheck time.Duration
}

// action is what the loop does. The values of powerOn, reset and replace are labels of mcm_vcd_repairs_total.
type action string

const (
	leaveAlone action = "leave_alone"
	// readVM asks for the VM's state, and then for another decision. Most decisions need no request to VCD.
	readVM  action = "read_vm"
	powerOn action = "power_on"
	reset   action = "reset"
	// replace has MCM replace the Machine without a timeout or a drain, and cancelReplace takes that back.
	replace       action = "replace"
	cancelReplace action = "cancel_replace"
	// clearHistory gives the Machine all its attempts back.
	clearHistory action = "clear_history"
)

// reason is why an action was chosen. events.go has the words for those that users are told of.
type reason string

const (
	nodeReady          reason = "the Node is Ready, and no repair is on record"
	nodeRecovered      reason = "the Node has become Ready since the last attempt"
	nodeNeverWentDown  reason = "the Node has been Ready since before the last attempt"
	nodeOutlivedVM     reason = "the Node is Ready, though its VM was taken for gone"
	settingsUnclear    reason = "a mistake may have been meant to switch repair off"
	switchedOff        reason = "a flag, the class or an annotation switches repair off"
	inMaintenance      reason = "the Machine is being updated or preserved"
	replacementPending reason = "MCM has been asked to replace the Machine"
	repairsFrozen      reason = "the class is frozen or paused"
	firstBoot          reason = "the Node has not joined yet"
	nodeDown           reason = "the Node is not Ready"
	vmGone             reason = "the VM is gone"
	vmStopped          reason = "the VM is off or suspended"
	vmStateUnknown     reason = "the VM is neither running nor stopped"
	powerOnTooRecent   reason = "the last power-on has not had its time"
	powerOnsUsedUp     reason = "all power-ons have been tried"
	keptForDiagnosis   reason = "the Machine is to be preserved if it fails"
	manyNodesDown      reason = "so many Nodes are down that they have a common cause"
	mayRecoverAlone    reason = "the Node may still come back by itself"
	resetsUsedUp       reason = "all resets have been tried"
	guestHangs         reason = "the VM runs, but its Node stays down"
)

// decide holds the rules of repair. It reads nothing but the situation, and changes nothing.
func decide(s situation) decision {
	if s.healthy() {
		return decideHealthy(s)
	}
	switch {
	case s.settingsErr != nil:
		return decision{leaveAlone, settingsUnclear, 0}
	case !s.settings.Enabled || s.optedOut():
		return decision{leaveAlone, switchedOff, 0}
	case s.updatingOrPreserved():
		return decision{leaveAlone, inMaintenance, 0}
	case s.history.Gone:
		return decision{leaveAlone, replacementPending, 0}
	case s.frozen != nil:
		return decision{leaveAlone, repairsFrozen, queue.FrozenRetry}
	case !s.joined() && !s.state.vmChanged:
		// It is normal for a new Node not to be Ready, so its VM is read only once the inventory loop has seen it change.
		return decision{leaveAlone, firstBoot, 0}
	case s.vm == "":
		return decision{readVM, nodeDown, 0}
	case s.vm == driver.Gone:
		return decision{replace, vmGone, 0}
	case s.vmIsStopped():
		return decidePowerOn(s)
	case s.vm != driver.On:
		return decision{leaveAlone, vmStateUnknown, vmRecheck}
	case !s.joined():
		return decision{leaveAlone, firstBoot, vmRecheck}
	}
	return decideReset(s)
}

func (s situation) vmIsStopped() bool { return s.vm == driver.Off || s.vm == driver.Suspended }

func decideHealthy(s situation) decision {
	if s.history == (record.Repairs{}) {
		return decision{leaveAlone, nodeReady, 0}
	}
	if s.history.Gone {
		// A VM that runs a Node is not gone, whatever VCD has shown.
		return decision{cancelReplace, nodeOutlivedVM, 0}
	}

	why := nodeRecovered
	// The Node's time has only whole seconds.
	if s.lastTransition().Before(s.history.Last.Truncate(time.Second)) {
		why = nodeNeverWentDown
	}
	// The attempts stay on record for a while, so that a Node which keeps failing is replaced in the end.
	if left := s.settings.ForgetAfter - s.now.Sub(s.lastTransition()); left > 0 {
		return decision{leaveAlone, why, left}
	}
	return decision{clearHistory, why, 0}
}

func decidePowerOn(s situation) decision {
	recheck := min(s.settings.ResetAfter, vmRecheck)

	// Whatever made the last power-on fail, such as a full quota, needs time to pass. If the
	// Node's readiness has changed since, that power-on has worked, and the VM has stopped anew.
	justPoweredOn := s.history.PowerOns > 0 && s.history.LastWasPowerOn() && s.now.Sub(s.history.Last) < s.settings.ResetAfter
	itWorked := s.lastTransition().After(s.history.Last)
	if justPoweredOn && !itWorked {
		return decision{leaveAlone, powerOnTooRecent, recheck}
	}
	if s.history.PowerOns >= s.settings.Attempts {
		return decision{leaveAlone, powerOnsUsedUp, recheck}
	}
	return decision{powerOn, vmStopped, recheck}
}

func decideReset(s situation) decision {
	recheck := min(s.settings.ResetAfter, vmRecheck)
	if s.preservedBy != "" {
		return decision{leaveAlone, keptForDiagnosis, vmRecheck}
	}
	if s.nodes.suggestCommonCause() {
		return decision{leaveAlone, manyNodesDown, recheck}
	}

	// When an outage ends the Nodes come back one by one, and the last must not be reset for being late. So the wait
	// starts anew after an outage, and also when the process starts, since it cannot know of earlier outages.
	waitingSince := latest(s.lastTransition(), s.history.Last, s.state.lastOutage, s.started)
	if left := s.settings.ResetAfter - s.now.Sub(waitingSince); left > 0 {
		return decision{leaveAlone, mayRecoverAlone, min(left, vmRecheck)}
	}
	if s.history.Resets >= s.settings.Attempts {
		return decision{leaveAlone, resetsUsedUp, vmRecheck}
	}
	return decision{reset, guestHangs, recheck}
}
