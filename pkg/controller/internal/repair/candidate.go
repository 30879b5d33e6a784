package repair

import (
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// candidate is a Machine that has a VM which could be repaired, with all that the caches say about it.
type candidate struct {
	machine *v1alpha1.Machine
	class   *v1alpha1.MachineClass
	// node is nil until the Node has registered.
	node *corev1.Node
	// settings are the flags with the overrides of the class.
	settings Settings
	history  record.Repairs

	// settingsErr is a mistake in the class or in an annotation that may have been meant to switch repair off.
	// settings.Enabled is false while there is one. It is set only if the Node is not Ready.
	settingsErr error
	// preservedBy names the setting that asks MCM to preserve the Machine if it fails. The VM of
	// such a Machine is not reset. It is set only if the Node is not Ready.
	preservedBy string
}

// candidateFor returns nil for a Machine that is missing, is another provider's, is still being made, has failed, or is being deleted.
func (l *Loop) candidateFor(machine *v1alpha1.Machine) *candidate {
	if machine == nil || machine.DeletionTimestamp != nil || machine.Spec.ProviderID == "" {
		return nil
	}
	phase := machine.Status.CurrentStatus.Phase
	if phase != v1alpha1.MachinePending && phase != v1alpha1.MachineRunning && phase != v1alpha1.MachineUnknown {
		return nil
	}
	class := l.Store.CachedClass(machine.Spec.Class.Name)
	if class == nil || !api.Serves(class) {
		return nil
	}
	node, _ := l.Nodes.Get(machine.Name) // The only possible error is that there is no Node.
	c := &candidate{machine: machine, class: class, node: node, settings: l.Settings, history: record.RepairsOf(machine)}

	spec, _ := api.DecodeProviderSpecFromMachineClass(class) // The class loop reports mistakes.
	c.settings.Enabled = ptr.Deref(spec.Repair.Enabled, l.Enabled)
	c.settings.ResetAfter = ptr.Deref(spec.Repair.ResetAfter, l.ResetAfter)
	c.settings.Attempts = ptr.Deref(spec.Repair.Attempts, l.Attempts)
	if !c.healthy() {
		c.settingsErr = api.RepairUnclear(class, machine.Annotations, c.nodeAnnotations())
		c.settings.Enabled = c.settings.Enabled && c.settingsErr == nil
		c.preservedBy = l.preservedBy(c, spec.Repair)
	}
	return c
}

// healthy looks only at the condition Ready. A Ready Node runs pods whatever its other conditions say, and a reset would kill them.
func (c *candidate) healthy() bool { return store.Ready(c.node) }

// joined is false during the VM's first boot, which a reset would spoil.
func (c *candidate) joined() bool {
	return c.node != nil && c.machine.Status.CurrentStatus.Phase != v1alpha1.MachinePending
}

// lastTransition is when the Node last became Ready, or ceased to be. Without a Node, it is when the Machine was created.
func (c *candidate) lastTransition() time.Time {
	if c.node == nil {
		return c.machine.CreationTimestamp.Time
	}
	return latest(store.Readiness(c.node).LastTransitionTime.Time, c.node.CreationTimestamp.Time)
}

// updatingOrPreserved reports whether the Node is being updated in place, or MCM is preserving
// the Machine for diagnosis. Its VM is then not repaired, though its replacement can be held.
func (c *candidate) updatingOrPreserved() bool {
	updating := c.node != nil && metav1.HasLabel(c.node.ObjectMeta, v1alpha1.LabelKeyNodeSelectedForUpdate)
	return updating || machineutils.IsPreserved(c.machine)
}

// optedOut reports whether an annotation on the Machine or its Node switches repair off.
func (c *candidate) optedOut() bool {
	return api.RepairSwitchedOff(c.machine.Annotations) || api.RepairSwitchedOff(c.nodeAnnotations())
}

func (c *candidate) nodeAnnotations() map[string]string {
	if c.node == nil {
		return nil
	}
	return c.node.Annotations
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
