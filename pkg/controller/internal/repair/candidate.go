package repair

import (
	"context"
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

// patient is a Machine that repair may concern itself with, as the caches show it.
type patient struct {
	*v1alpha1.Machine
	class *v1alpha1.MachineClass
	// node is nil until the Machine has joined.
	node     *corev1.Node
	settings Settings
	history  record.Repairs
	// aside is true of one that is updating or preserved. It is not treated, but may be held.
	aside bool
	// unclear is a mistake that may have been meant to switch repair off. Repair is off while there is one.
	unclear error
	// keptBy names what asks MCM to preserve the Machine if it fails. Such a VM is not reset.
	keptBy string
}

// patient returns nil for a Machine that is still being made, or has failed, or is terminating.
func (l *Loop) patient(machine *v1alpha1.Machine) *patient {
	if machine == nil || machine.DeletionTimestamp != nil || machine.Spec.ProviderID == "" {
		return nil
	}
	switch machine.Status.CurrentStatus.Phase {
	case v1alpha1.MachinePending, v1alpha1.MachineRunning, v1alpha1.MachineUnknown:
	default:
		return nil
	}

	p := &patient{Machine: machine, class: l.Store.CachedClass(machine.Spec.Class.Name), settings: l.Settings, history: record.RepairsOf(machine)}
	p.node, _ = l.Nodes.Get(machine.Name) // absence is the only error
	if p.class == nil || !api.Serves(p.class) {
		return nil
	}
	p.aside = machineutils.IsPreserved(machine) || p.node != nil && metav1.HasLabel(p.node.ObjectMeta, v1alpha1.LabelKeyNodeSelectedForUpdate)
	spec, _ := api.DecodeProviderSpecFromMachineClass(p.class) // the class loop reports mistakes
	p.settings.Enabled = ptr.Deref(spec.Repair.Enabled, l.Enabled)
	p.settings.ResetAfter = ptr.Deref(spec.Repair.ResetAfter, l.ResetAfter)
	p.settings.Attempts = ptr.Deref(spec.Repair.Attempts, l.Attempts)
	if !p.healthy() {
		p.unclear = api.RepairUnclear(p.class, p.Annotations, p.nodeAnnotations())
		p.settings.Enabled = p.settings.Enabled && p.unclear == nil
		p.keptBy = l.keptForDiagnosis(p, spec.Repair)
	}
	return p
}

// healthy goes by Ready alone. A Ready Node runs pods, whatever its other conditions.
func (p *patient) healthy() bool { return store.Ready(p.node) }

// joined is false while the first boot lasts, which a reset would only spoil.
func (p *patient) joined() bool {
	return p.node != nil && p.Status.CurrentStatus.Phase != v1alpha1.MachinePending
}

// since is when the Node last became Ready, or ceased to be.
func (p *patient) since() time.Time {
	if p.node == nil {
		return p.CreationTimestamp.Time
	}
	return latest(store.Readiness(p.node).LastTransitionTime.Time, p.node.CreationTimestamp.Time)
}

func (p *patient) exempt() bool {
	return api.RepairSwitchedOff(p.Annotations) || api.RepairSwitchedOff(p.nodeAnnotations())
}

func (p *patient) nodeAnnotations() map[string]string {
	if p.node == nil {
		return nil
	}
	return p.node.Annotations
}

// record writes the history, and fails if the cached Machine is not the latest.
func (l *Loop) record(ctx context.Context, p *patient, h record.Repairs, edits ...func(*v1alpha1.Machine)) error {
	machine := p.DeepCopy()
	delete(machine.Annotations, api.AnnotationRepairs)
	if text := h.Encode(); text != "" {
		metav1.SetMetaDataAnnotation(&machine.ObjectMeta, api.AnnotationRepairs, text)
	}
	for _, edit := range edits {
		edit(machine)
	}
	machine, err := l.Store.API.Machines(machine.Namespace).Update(ctx, machine, metav1.UpdateOptions{})
	if err == nil {
		p.Machine, p.history = machine, h
	}
	return err
}

func latest(first time.Time, others ...time.Time) time.Time {
	for _, other := range others {
		if other.After(first) {
			first = other
		}
	}
	return first
}
