package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/evidence"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
)

// running judges a Machine that has joined once.
func (m machine) running() *Cause {
	trouble := cmp.Or(m.vmNotOn(), m.nodeDown())
	if trouble == nil {
		return cmp.Or(m.uninitialized(), m.gpuWait(), m.drifted(), m.healthy())
	}
	// What keeps the controller from mending the trouble needs the operator more than the trouble does.
	if held := cmp.Or(m.classMissing(), m.paused(), m.loginRefused(), m.frozen()); held != nil {
		held.Summary = trouble.Summary + " " + held.Summary
		held.Evidence = cmp.Or(held.Evidence, trouble.Evidence)
		return held
	}
	return m.withRepair(trouble)
}

func (m machine) vmNotOn() *Cause {
	// An Event may be outdated, and a Node that is Ready shows that it is.
	if m.VM == nil && m.phase() == v1alpha1.MachineRunning && m.badCondition() == "" {
		return nil
	}
	const powerOn = "Power it on in VCD, unless repair does. If nobody has stopped it, look at the guest's log and at the lease of its vApp."
	switch m.vmState() {
	case instance.Gone:
		return fault(VMGone, "Its VM no longer exists in VCD.", m.lastTaskThat("Delete"), "Nothing, if the Machine is in a pool, which replaces it; otherwise delete it. Find out who has deleted the VM.")
	case instance.Off:
		return fault(VMOff, "Its VM is powered off.", m.lastTaskThat("PowerOff", "Undeploy", "Shutdown"), powerOn)
	case instance.Suspended:
		return fault(VMSuspended, "Its VM is suspended.", m.lastTaskThat("Suspend"), powerOn)
	default:
		return nil
	}
}

// lastTaskThat describes the VM's last task if its name has one of the words, since that says who has stopped the VM.
func (m machine) lastTaskThat(words ...string) string {
	done := slices.DeleteFunc(slices.Clone(m.Tasks), func(t evidence.Task) bool { return t.Failed() })
	if len(done) == 0 || !says(done[len(done)-1].Operation, words...) {
		return ""
	}
	return m.describeTask(done[len(done)-1])
}

func (m machine) nodeDown() *Cause {
	const cure = "Look at the kubelet's log and the VM's console, and at the route from the VM to the API server."
	unhealthy := m.phase() == v1alpha1.MachineUnknown || m.phase() == v1alpha1.MachineFailed
	switch {
	case m.NodeMissing && m.phase() != v1alpha1.MachineAvailable:
		return fault(NodeGone, "Its Node no longer exists in the target cluster.", "", "Restart the kubelet in the guest, so that it registers again, or delete the Machine.")
	case m.badCondition() != "":
		return fault(NodeNotReady, "Its Node is not healthy.", m.badCondition(), cure)
	case unhealthy:
		return fault(NodeNotReady, "MCM takes its Node for unhealthy.", m.Machine.Status.LastOperation.Description, cure)
	}
	return nil
}

// withRepair adds what repair is doing about the trouble.
func (m machine) withRepair(trouble *Cause) *Cause {
	last := latest(m.Events, "RepairPowerOn", "RepairReset", "RepairReplace", "RepairFailed", "RepairGaveUp", "RepairSkipped", "RepairFrozen", "RepairDryRun", "Repaired")
	history := record.RepairsOf(m.Machine)
	// The annotation outlasts the Events.
	attempted := last.Reason == "" && history.PowerOns+history.Resets > 0
	switch {
	case trouble.ID == VMGone:
	case m.phase() == v1alpha1.MachineFailed:
		trouble.Summary += " MCM has given the Machine up, and replaces it unless it is to be preserved."
	case last.Reason == "RepairPowerOn" || last.Reason == "RepairReset" || attempted:
		return cmp.Or(m.slowTask(), fault(UnderRepair, trouble.Summary+" The controller is repairing it.", cmp.Or(last.Message, trouble.Evidence),
			"Wait. If the Node does not come back, the Machine is replaced."))
	case last.Reason == "RepairFailed":
		return fault(TaskFailed, trouble.Summary+" VCD has not carried its repair out.", last.Message, askProvider)
	case last.Reason != "" && last.Reason != "Repaired":
		trouble.Summary += " " + last.Message + "."
	}
	if wait := m.wait(); wait.For == waiting.Hold || wait.For == waiting.Replacement || wait.For == waiting.NodeReady {
		trouble.Summary += " " + wait.String() + "."
	}
	return trouble
}

func (m machine) uninitialized() *Cause {
	const taint = "node.cloudprovider.kubernetes.io/uninitialized"
	if m.Node == nil || m.since(m.Node.CreationTimestamp.Time) < bootsWithin || !slices.ContainsFunc(m.Node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == taint }) {
		return nil
	}
	summary := "Its Node takes no pods, since no cloud controller has initialized it."
	if refusal := latest(m.NodeEvents, "NodeNotInitialized"); refusal.Reason != "" {
		return fault(NodeTainted, summary, refusal.Message, "Do what the message says, and run cloud-controller check.")
	}
	return fault(NodeTainted, summary, "", "Check that the cloud controller runs and holds its Lease, or remove join.externalCloudProvider from the class.")
}

func (m machine) gpuWait() *Cause {
	if wait := m.wait(); wait.For.WhileRunning() {
		return fault(GPUWaiting, "Its Node is Ready, but its GPU is not.", wait.String(), "Look at the GPU operator's pods on the Node, and at the class's Events; see docs/gpu.md.")
	}
	return nil
}

func (m machine) drifted() *Cause {
	drift := record.DriftOf(m.Machine)
	if drift == nil {
		return nil
	}
	return fault(Drifted, "Its Node is Ready, but its VM no longer matches its class.", drift.String(),
		"Undo the change, delete the Machine to have it replaced, or set replaceDrifted in the class; see docs/drift.md.")
}

func (m machine) healthy() *Cause {
	summary := fmt.Sprintf("The Machine is %s", m.phase())
	if m.VM != nil {
		summary += ", its VM is " + string(m.VM.State)
	}
	if len(m.conditions()) > 0 {
		summary += ", and its Node is Ready"
	}
	return noFault(Healthy, summary+".", "", "Nothing for this Machine.")
}
