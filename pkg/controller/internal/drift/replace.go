package drift

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// replaceDrifted deletes drifted Machines, as far as their pools allow. MCM drains them, and their MachineSets make new ones.
// It reports whether any are left to replace.
func (l *Loop) replaceDrifted(ctx context.Context) (left bool, err error) {
	pools := sets.New[string]()
	for _, machine := range l.Store.CachedMachines() {
		if name := poolOf(machine); name != "" && isDrifted(machine) && replacesDrifted(l.Store.CachedClass(machine.Spec.Class.Name)) {
			pools.Insert(name)
		}
	}
	maps.DeleteFunc(l.heldFor, func(pool, _ string) bool { return !pools.Has(pool) })

	for name := range pools {
		if poolErr := l.replaceInPool(ctx, name); poolErr != nil && !apierrors.IsNotFound(poolErr) {
			err = errors.Join(err, fmt.Errorf("replace the drifted Machines of pool %s: %w", name, poolErr))
		}
	}
	return pools.Len() > 0, err
}

// poolOf returns the name of the Machine's MachineDeployment, or "" if nothing is known that would make a successor.
func poolOf(machine *v1alpha1.Machine) string {
	if metav1.GetControllerOf(machine) == nil {
		return ""
	}
	return machineutils.GetMachineDeploymentName(machine)
}

// mayReplace reports whether the class, as it is now, asks for replacements, and nothing freezes them.
func (l *Loop) mayReplace(class string) bool {
	return replacesDrifted(l.Store.CachedClass(class)) && l.ReplacementFrozen(class) == nil
}

// startupTaints keep pods off a Node that is Ready until a cloud controller, or Gardener, has found it fit.
var startupTaints = []string{cluster.TaintUninitialized, "node.gardener.cloud/critical-components-not-ready"}

// isStarting reports whether a Running Machine cannot yet do its pool's work. A new image may be the reason, so it does not count as available.
func (l *Loop) isStarting(machine *v1alpha1.Machine) bool {
	if l.GPUWait != nil && l.GPUWait(machine) != nil {
		return true
	}
	if l.Nodes == nil {
		return false
	}
	node, err := l.Nodes.Get(cluster.NodeName(machine))
	return err != nil || slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return slices.Contains(startupTaints, taint.Key) })
}

func isDrifted(machine *v1alpha1.Machine) bool {
	return isRunning(machine) && record.DriftOf(machine) != nil
}

func (l *Loop) replaceInPool(ctx context.Context, name string) error {
	p, err := readPool(ctx, l.Store, name)
	if err != nil {
		return err
	}
	class := l.Store.CachedClass(p.Spec.Template.Spec.Class.Name)
	if class == nil || !l.mayReplace(class.Name) || p.isRolling() {
		return nil
	}
	why := p.whyHeld(class)
	if why != "" && why != l.heldFor[name] {
		l.Store.Eventf(p.MachineDeployment, corev1.EventTypeWarning, "DriftNotReplaced", "The pool's drifted Machines are not replaced, since %s", why)
	}
	l.heldFor[name] = why
	// A successor is read before the next Machine goes, since it may show that replacing does not help.
	if why != "" || slices.ContainsFunc(p.machines, func(machine *v1alpha1.Machine) bool { return isRunning(machine) && l.isUnreadSuccessor(machine) }) {
		return nil
	}

	var errs []error
	room := p.room(l.isStarting)
	for _, machine := range p.machines {
		if room <= 0 {
			break
		}
		replaced, err := l.replace(ctx, p, machine, class)
		if errors.Is(err, errOutcomeUnknown) {
			return err
		}
		// One VM that cannot be read must not keep the others.
		errs = append(errs, err)
		if replaced {
			room--
		}
	}
	return errors.Join(errs...)
}

// errOutcomeUnknown ends a pool's pass, since the Machine may be gone all the same, and its room with it.
var errOutcomeUnknown = errors.New("the deletion of the Machine has failed")

// isUnreadSuccessor is also true of a Machine whose joining the cache has yet to show.
func (l *Loop) isUnreadSuccessor(machine *v1alpha1.Machine) bool {
	cached := l.Store.CachedMachine(machine.Name)
	return cached == nil || store.Joining(cached) || l.isNewcomer(machine)
}

// replace deletes the Machine if a new read shows that it is still drifted, and nobody wants it kept.
func (l *Loop) replace(ctx context.Context, p *pool, machine *v1alpha1.Machine, class *v1alpha1.MachineClass) (replaced bool, _ error) {
	if !isDrifted(machine) || isKept(class, machine, nil) {
		return false, nil
	}
	node, err := l.Store.Node(ctx, cluster.NodeName(machine))
	if err != nil || isKept(class, machine, node) {
		return false, err
	}
	drift, err := l.read(ctx, machine, class)
	// The read can take minutes, in which an operator may have called the replacement off.
	if err != nil || drift == nil || !l.mayReplace(class.Name) {
		return false, err
	}

	if err := l.Store.API.Machines(machine.Namespace).Delete(ctx, machine.Name, *metav1.NewPreconditionDeleteOptions(string(machine.UID))); err != nil {
		return false, fmt.Errorf("%w: %w", errOutcomeUnknown, err)
	}
	const message = "Machine %s is replaced, since its VM differs from MachineClass %s: %s"
	l.Store.Eventf(machine, corev1.EventTypeNormal, "DriftReplacing", message, machine.Name, class.Name, drift)
	l.Store.Eventf(p.MachineDeployment, corev1.EventTypeNormal, "DriftReplacing", message, machine.Name, class.Name, drift)
	return true, nil
}

// isKept reports whether an operator has asked for the Machine, or its Node if that is not nil, to be left alone, or may have meant to.
func isKept(class *v1alpha1.MachineClass, machine *v1alpha1.Machine, node *corev1.Node) bool {
	annotations := []map[string]string{machine.Annotations}
	if node != nil {
		annotations = append(annotations, node.Annotations)
	}
	return store.Preserved(machine, node) || slices.ContainsFunc(annotations, api.RepairSwitchedOff) || api.RepairUnclear(class, annotations...) != nil
}
