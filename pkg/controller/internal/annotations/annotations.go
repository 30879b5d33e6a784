// Package annotations warns of annotations on Machines and Nodes that were meant for this provider, but have no effect.
package annotations

import (
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// Warner records one Event for each mistake when it first sees it. It needs no queue, since recording an Event does not block.
type Warner struct{ Store *store.Store }

// MachineChanged warns of the Machine's new mistakes.
func (w Warner) MachineChanged(before, after *v1alpha1.Machine) {
	if after == nil {
		return
	}
	var old map[string]string
	if before != nil {
		old = before.Annotations
	}
	w.warn(after, "On the Machine, ", old, after.Annotations)
}

// NodeChanged warns of the Node's new mistakes, on its Machine.
func (w Warner) NodeChanged(before, after *corev1.Node) {
	if after == nil {
		return
	}
	var old map[string]string
	if before != nil {
		old = before.Annotations
	}
	if machine := w.Store.CachedMachine(after.Name); machine != nil {
		w.warn(machine, "On the Node, ", old, after.Annotations)
	}
}

func (w Warner) warn(machine *v1alpha1.Machine, where string, before, after map[string]string) {
	for _, warning := range api.AnnotationWarnings(after) {
		if !slices.Contains(api.AnnotationWarnings(before), warning) {
			w.Store.Event(machine, corev1.EventTypeWarning, "AnnotationIgnored", where+warning)
		}
	}
}
