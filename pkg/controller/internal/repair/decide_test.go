package repair

import (
	"errors"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

var noon = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) time.Time { return noon.Add(-d) }

// change turns the situation of hungFor10Minutes into that of one entry.
type change func(*situation)

// hungFor10Minutes returns a situation in which a reset is due, with the changes made to it.
func hungFor10Minutes(changes ...change) situation {
	s := situation{
		candidate: &candidate{
			machine:  &v1alpha1.Machine{},
			settings: Settings{Enabled: true, ResetAfter: 3 * time.Minute, Attempts: 2, ForgetAfter: 30 * time.Minute},
		},
		now: noon, started: ago(time.Hour), vm: driver.On, nodes: nodeCounts{total: 10, down: 1},
	}
	s.machine.Status.CurrentStatus.Phase = v1alpha1.MachineUnknown
	downFor(10 * time.Minute)(&s)
	for _, change := range changes {
		change(&s)
	}
	return s
}

func nodeWith(ready corev1.ConditionStatus, d time.Duration) change {
	return func(s *situation) {
		s.node = &corev1.Node{}
		s.node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: metav1.NewTime(ago(d))}}
	}
}

func downFor(d time.Duration) change  { return nodeWith(corev1.ConditionUnknown, d) }
func readyFor(d time.Duration) change { return nodeWith(corev1.ConditionTrue, d) }
func vmIs(state driver.State) change  { return func(s *situation) { s.vm = state } }

func nodesDown(down, total int) change {
	return func(s *situation) { s.nodes = nodeCounts{total: total, down: down} }
}

func powerOns(count int, last time.Duration) change {
	return func(s *situation) { s.history = record.Repairs{PowerOns: count, Last: ago(last)} }
}

func resets(count int, last time.Duration) change {
	return func(s *situation) { s.history = record.Repairs{Resets: count, Last: ago(last), LastReset: ago(last)} }
}

var (
	optOut = map[string]string{api.AnnotationRepair: "false"}

	unread              = vmIs("")
	pending      change = func(s *situation) { s.machine.Status.CurrentStatus.Phase = v1alpha1.MachinePending }
	noNode       change = func(s *situation) { s.node = nil }
	vmChanged    change = func(s *situation) { s.state.vmChanged = true }
	disabled     change = func(s *situation) { s.settings.Enabled = false }
	dryRun       change = func(s *situation) { s.settings.DryRun = true }
	misspelt     change = func(s *situation) { s.settingsErr = errors.New("repair.enabeld: unknown key") }
	frozen       change = func(s *situation) { s.frozen = errors.New("VCD cannot be reached") }
	takenForGone change = func(s *situation) { s.history.Gone = true }
	toPreserve   change = func(s *situation) { s.preservedBy = "an annotation" }
	updating     change = func(s *situation) { s.node.Labels = map[string]string{v1alpha1.LabelKeyNodeSelectedForUpdate: "true"} }
	preserved    change = func(s *situation) {
		s.machine.Status.CurrentStatus.PreserveExpiryTime = new(metav1.NewTime(time.Now().Add(time.Hour)))
	}
)

var _ = DescribeTable("The decision about a Machine",
	func(want decision, changes ...change) { Expect(decide(hungFor10Minutes(changes...))).To(Equal(want)) },

	Entry("whose Node is Ready", decision{leaveAlone, nodeReady, 0}, readyFor(time.Minute), unread),
	Entry("whose Node is Ready after a reset", decision{leaveAlone, nodeRecovered, 29 * time.Minute}, readyFor(time.Minute), resets(1, 2*time.Minute)),
	Entry("whose Node became Ready in the second of its reset", decision{leaveAlone, nodeRecovered, 29 * time.Minute}, readyFor(time.Minute), resets(1, time.Minute-time.Millisecond)),
	Entry("whose Node still shows its readiness from before the reset", decision{leaveAlone, nodeNeverWentDown, 20 * time.Minute}, readyFor(10*time.Minute), resets(1, time.Minute)),
	Entry("whose Node has been Ready for long enough", decision{clearHistory, nodeRecovered, 0}, readyFor(30*time.Minute), resets(1, time.Hour)),
	Entry("whose Node is Ready though its VM was taken for gone", decision{cancelReplace, nodeOutlivedVM, 0}, readyFor(time.Minute), takenForGone, frozen, disabled),

	Entry("whose repair settings are misspelt", decision{leaveAlone, settingsUnclear, 0}, misspelt, disabled),
	Entry("whose repair is switched off", decision{leaveAlone, switchedOff, 0}, disabled),
	Entry("that has opted out", decision{leaveAlone, switchedOff, 0}, change(func(s *situation) { s.machine.Annotations = optOut })),
	Entry("whose Node has opted out", decision{leaveAlone, switchedOff, 0}, change(func(s *situation) { s.node.Annotations = optOut })),
	Entry("that is being updated", decision{leaveAlone, inMaintenance, 0}, updating),
	Entry("that is preserved", decision{leaveAlone, inMaintenance, 0}, preserved),
	Entry("that is already to be replaced", decision{leaveAlone, replacementPending, 0}, takenForGone),
	Entry("whose class is frozen", decision{leaveAlone, repairsFrozen, 5 * time.Second}, frozen, unread),

	Entry("whose Node is down", decision{readVM, nodeDown, 0}, unread),
	Entry("that has no Node yet", decision{leaveAlone, firstBoot, 0}, noNode, unread),
	Entry("that is Pending", decision{leaveAlone, firstBoot, 0}, pending, unread),
	Entry("that is Pending, and whose VM has changed", decision{readVM, nodeDown, 0}, pending, vmChanged, unread),
	Entry("that is Pending, and whose VM runs", decision{leaveAlone, firstBoot, 30 * time.Second}, pending, vmChanged),
	Entry("that is Pending, and whose VM is off", decision{powerOn, vmStopped, 30 * time.Second}, pending, noNode, vmChanged, vmIs(driver.Off)),

	Entry("whose VM is gone", decision{replace, vmGone, 0}, vmIs(driver.Gone), nodesDown(10, 10)),
	Entry("whose VM is gone, and whose Node a cloud controller has deleted", decision{replace, vmGone, 0}, noNode, vmChanged, vmIs(driver.Gone)),
	Entry("whose VM is in an unknown state", decision{leaveAlone, vmStateUnknown, 30 * time.Second}, vmIs(driver.Unknown)),

	Entry("whose VM has just been powered off", decision{powerOn, vmStopped, 30 * time.Second}, vmIs(driver.Off), downFor(0)),
	Entry("whose VM is suspended", decision{powerOn, vmStopped, 30 * time.Second}, vmIs(driver.Suspended)),
	Entry("whose VM is off, like all others", decision{powerOn, vmStopped, 30 * time.Second}, vmIs(driver.Off), nodesDown(10, 10)),
	Entry("whose VM is off, and is to be preserved", decision{powerOn, vmStopped, 30 * time.Second}, vmIs(driver.Off), toPreserve),
	Entry("whose VM is still off just after a power-on", decision{leaveAlone, powerOnTooRecent, 30 * time.Second}, vmIs(driver.Off), powerOns(1, time.Minute)),
	Entry("whose VM is off again after a power-on that worked", decision{powerOn, vmStopped, 30 * time.Second}, vmIs(driver.Off), powerOns(1, time.Minute), downFor(time.Second)),
	Entry("whose VM is still off when the power-on has had its time", decision{powerOn, vmStopped, 30 * time.Second}, vmIs(driver.Off), powerOns(1, 3*time.Minute)),
	Entry("whose VM is off just after its last reset", decision{powerOn, vmStopped, 30 * time.Second}, vmIs(driver.Off), resets(2, time.Minute), change(func(s *situation) { s.history.PowerOns = 1 })),
	Entry("whose VM is off after all power-ons", decision{leaveAlone, powerOnsUsedUp, 30 * time.Second}, vmIs(driver.Off), powerOns(2, 3*time.Minute)),

	Entry("whose guest has hung for long enough", decision{reset, guestHangs, 30 * time.Second}, downFor(3*time.Minute)),
	Entry("whose class wants quick resets", decision{reset, guestHangs, time.Second}, change(func(s *situation) { s.settings.ResetAfter = time.Second })),
	Entry("whose Node has just gone down", decision{leaveAlone, mayRecoverAlone, 30 * time.Second}, downFor(0)),
	Entry("whose reset is almost due", decision{leaveAlone, mayRecoverAlone, time.Second}, downFor(3*time.Minute-time.Second)),
	Entry("that has just been reset", decision{leaveAlone, mayRecoverAlone, 30 * time.Second}, resets(1, time.Minute)),
	Entry("just after an outage", decision{leaveAlone, mayRecoverAlone, 30 * time.Second}, change(func(s *situation) { s.state.lastOutage = ago(time.Minute) })),
	Entry("just after a restart", decision{leaveAlone, mayRecoverAlone, 30 * time.Second}, change(func(s *situation) { s.started = ago(time.Minute) })),
	Entry("whose first reset has not helped", decision{reset, guestHangs, 30 * time.Second}, resets(1, 3*time.Minute)),
	Entry("whose power-ons are used up, but whose VM runs", decision{reset, guestHangs, 30 * time.Second}, powerOns(2, 3*time.Minute)),
	Entry("whose resets have not helped", decision{leaveAlone, resetsUsedUp, 30 * time.Second}, resets(2, 3*time.Minute)),
	Entry("that is to be preserved if it fails", decision{leaveAlone, keptForDiagnosis, 30 * time.Second}, toPreserve),
	Entry("while 3 of 7 Nodes are down", decision{leaveAlone, manyNodesDown, 30 * time.Second}, nodesDown(3, 7)),
	Entry("while 4 of 10 Nodes are down", decision{reset, guestHangs, 30 * time.Second}, nodesDown(4, 10)),
	Entry("while both of 2 Nodes are down", decision{reset, guestHangs, 30 * time.Second}, nodesDown(2, 2)),
)

var _ = DescribeTable("Whether a Machine is under repair",
	func(want bool, repairableFor time.Duration, changes ...change) {
		Expect(hungFor10Minutes(changes...).underRepair(ago(repairableFor), noon)).To(Equal(want))
	},
	Entry("before its first attempt", true, time.Minute),
	Entry("between two resets", true, 7*time.Minute, resets(1, 4*time.Minute)),
	Entry("while its last reset has its time", true, time.Hour, resets(2, time.Minute)),
	Entry("after its last reset", false, time.Minute, resets(2, 3*time.Minute)),
	Entry("after its last power-on", false, time.Minute, powerOns(2, 3*time.Minute)),
	Entry("when all attempts could have been made", false, 9*time.Minute),
	Entry("when no reset is to come", false, time.Minute, toPreserve),
	Entry("when no reset is to come, but it has just been powered on", true, time.Minute, toPreserve, powerOns(1, time.Minute)),
	Entry("when repair is off", false, time.Minute, disabled),
	Entry("in a dry run", false, time.Minute, dryRun),
	Entry("when its VM is gone", false, time.Minute, takenForGone),
	Entry("while it is being updated", false, time.Minute, updating),
	Entry("when its Node is Ready", false, time.Minute, readyFor(time.Second)),
	Entry("when its Node is missing", false, time.Minute, noNode),
)
