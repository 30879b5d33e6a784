package waits

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/leaving"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

const (
	waitingForVCD   = "Waiting for VCD, which cannot be reached; the Event Frozen on the MachineClass has the error"
	waitingForShoot = "Waiting for the shoot's API server, which cannot be reached; the Event Frozen on the MachineClass has the error"
)

// waitOf returns what the Machine waits for, even if the wait has only just begun. It returns nil if there is no wait.
func (l *Loop) waitOf(machine *v1alpha1.Machine) *waiting.Wait {
	class := l.Store.CachedClass(machine.Spec.Class.Name)
	if class != nil && !api.Serves(class) {
		return nil
	}
	var wait *waiting.Wait
	switch phase := machine.Status.CurrentStatus.Phase; {
	case machine.DeletionTimestamp != nil:
		wait = l.waitToDelete(machine)
	case phase == v1alpha1.MachinePending:
		wait = l.waitToJoin(machine)
	case store.Joining(machine):
		wait = l.waitToCreate(machine)
	case phase == v1alpha1.MachineUnknown:
		wait = l.waitToRecover(machine)
	case phase == v1alpha1.MachineRunning && l.GPUWait != nil:
		return l.GPUWait(machine)
	default:
		return nil
	}
	if class == nil {
		// Without a class MCM does nothing for the Machine, so its timeouts do not run out either.
		message := fmt.Sprintf("Waiting for MachineClass %q, which does not exist; create it", machine.Spec.Class.Name)
		return &waiting.Wait{For: waiting.Class, Since: wait.Since, Message: message}
	}
	if machine.DeletionTimestamp == nil && l.ShootFrozen("") != nil {
		// While the shoot cannot be reached, MCM does nothing but delete, so no other timeout runs out.
		return &waiting.Wait{For: waiting.Shoot, Since: wait.Since, Message: waitingForShoot}
	}
	return wait
}

func (l *Loop) waitToCreate(machine *v1alpha1.Machine) *waiting.Wait {
	wait := &waiting.Wait{For: waiting.Creation, Since: machine.CreationTimestamp.Time, Deadline: l.JoinDeadline(machine)}
	switch last := machine.Status.LastOperation; {
	case l.VCDFrozen(machine.Spec.Class.Name) != nil:
		wait.For, wait.Message = waiting.VCD, waitingForVCD
	case lacksRoom(machine):
		wait.For, wait.Message = waiting.Capacity, "Waiting for room in VCD; the capacity command shows which limit is reached. "+last.Description
	case last.State == v1alpha1.MachineStateFailed:
		wait.Message = "Waiting for another attempt to make the VM. " + last.Description
	default:
		wait.Message = "Waiting for VCD to clone, set up and start the VM"
	}
	return wait
}

func (l *Loop) waitToJoin(machine *v1alpha1.Machine) *waiting.Wait {
	wait := &waiting.Wait{Since: machine.Status.CurrentStatus.LastUpdateTime.Time, Deadline: l.JoinDeadline(machine)}
	var progress string
	var toolsMissing bool
	if l.BootProgress != nil {
		progress, toolsMissing = l.BootProgress(machine.Name)
	}
	switch {
	case len(machine.Status.Conditions) > 0:
		// MCM copies the conditions from the Node, so there is one.
		wait.For = waiting.NodeReady
		wait.Message = "Waiting for the Node, which has registered, to become ready for pods; look at its conditions and taints, and at the network add-on's pod on it"
	case toolsMissing:
		wait.For = waiting.VMwareTools
		wait.Message = "Waiting for VMware Tools to start; look at the VM's console to see whether it boots, and check that the template has open-vm-tools"
	default:
		wait.For = waiting.Join
		wait.Message = "Waiting for the Node to register; look at the log of cloud-init or Ignition and of the kubelet in the guest, " +
			"at the bootstrap token in the user data, and at the route from the VM to the API server"
	}
	if progress != "" {
		wait.Message += ". " + progress
	}
	return wait
}

func (l *Loop) waitToRecover(machine *v1alpha1.Machine) *waiting.Wait {
	unknownSince := machine.Status.CurrentStatus.LastUpdateTime.Time
	wait := &waiting.Wait{Since: unknownSince}
	// The Node's own time is better, since during a hold MCM may save the later time that the repair loop shows it.
	for _, condition := range machine.Status.Conditions {
		notReady := condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue
		if notReady && !condition.LastTransitionTime.IsZero() {
			wait.Since = condition.LastTransitionTime.Time
		}
	}
	var held string
	if l.Held != nil {
		held = l.Held(machine.Name)
	}
	own := ownSettings(machine)
	deadline := endOfTimeout(unknownSince, own.MachineHealthTimeout, l.Timeouts.MachineHealthTimeout)

	switch {
	case held != "":
		wait.For, wait.Message = waiting.Hold, "Waiting for the Node to recover; the Machine is not replaced for now, since "+held
		if l.VCDFrozen(machine.Spec.Class.Name) != nil {
			wait.For = waiting.VCD
		}
	case ptr.Deref(own.DisableHealthTimeout, false):
		wait.For, wait.Message = waiting.Hold, "Waiting for the Node to recover; the Machine is not replaced, since it has disableHealthTimeout"
	case time.Now().Before(deadline):
		wait.For, wait.Deadline = waiting.NodeReady, deadline
		wait.Message = "Waiting for the Node to recover; at the deadline the Machine is replaced"
	default:
		wait.For = waiting.Replacement
		wait.Message = "Waiting for its turn to be replaced, which comes when no other Machine of the pool is being made or deleted"
		if blockers := l.replacementBlockers(machine); len(blockers) > 0 {
			wait.Message += "; look at " + firstFew(blockers)
		}
	}
	return wait
}

// replacementBlockers names the Machines of the same pool that are being made or deleted, for which
// MCM waits before it replaces another. A Machine that VCD has no room for does not count.
func (l *Loop) replacementBlockers(machine *v1alpha1.Machine) (blockers []string) {
	pool := machineutils.GetMachineDeploymentName(machine)
	for _, other := range l.Store.CachedMachines() {
		if machineutils.GetMachineDeploymentName(other) != pool {
			continue
		}
		beingMade := store.Joining(other) && !lacksRoom(other)
		if beingMade || other.DeletionTimestamp != nil {
			blockers = append(blockers, "Machine "+other.Name)
		}
	}
	return blockers
}

func lacksRoom(machine *v1alpha1.Machine) bool {
	return machine.Status.LastOperation.ErrorCode == codes.ResourceExhausted.String()
}

func (l *Loop) waitToDelete(machine *v1alpha1.Machine) *waiting.Wait {
	if l.EndpointWait != nil {
		if wait := l.EndpointWait(machine); wait != nil {
			return wait
		}
	}
	if l.Nodes != nil {
		node, _ := l.Nodes.Get(machine.Labels[v1alpha1.NodeLabelKey]) // Absence is the only error.
		if wait := leaving.WaitOf(node, l.LoadBalancerWait); wait != nil {
			return wait
		}
	}
	wait := &waiting.Wait{For: waiting.Deletion, Since: machine.DeletionTimestamp.Time}
	// MCM keeps the next step of a deletion nowhere but in the description.
	switch last := machine.Status.LastOperation; {
	case strings.Contains(last.Description, machineutils.InitiateDrain):
		wait.Deadline = endOfTimeout(wait.Since, ownSettings(machine).MachineDrainTimeout, l.Timeouts.MachineDrainTimeout)
		wait.For, wait.Message = l.describeDrain(machine.Labels[v1alpha1.NodeLabelKey])
	case l.VCDFrozen(machine.Spec.Class.Name) != nil:
		wait.For, wait.Message = waiting.VCD, waitingForVCD
	default:
		wait.Message = "Waiting for the deletion, which is tried until it succeeds, so that no VM is left behind. " + last.Description
	}
	return wait
}

// ownSettings returns the timeouts and switches that the Machine sets for itself.
func ownSettings(machine *v1alpha1.Machine) v1alpha1.MachineConfiguration {
	return ptr.Deref(machine.Spec.MachineConfiguration, v1alpha1.MachineConfiguration{})
}

// endOfTimeout prefers the Machine's own timeout to the flag, as MCM does.
func endOfTimeout(start time.Time, own *metav1.Duration, flag metav1.Duration) time.Time {
	return start.Add(cmp.Or(own, &flag).Duration)
}
