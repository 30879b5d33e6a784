package instance

import (
	"context"
	"fmt"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/annotations"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxTimeToJoin is the most that is set aside, after the clone, for the other steps, the boot and the join.
const maxTimeToJoin = 4 * time.Minute

// creationTimeout follows MCM's order: the annotation, then the Machine's spec, then the flag.
func (m *Manager) creationTimeout(machine *v1alpha1.Machine) time.Duration {
	if timeout, _ := annotations.GetEffectiveMachineCreationTimeout(machine); timeout != nil {
		return timeout.Duration
	}
	if settings := machine.Spec.MachineConfiguration; settings != nil && settings.MachineCreationTimeout != nil {
		return settings.MachineCreationTimeout.Duration
	}
	return m.CreationTimeout
}

// JoinDeadline returns when MCM gives up on a Machine that has not joined.
func (m *Manager) JoinDeadline(machine *v1alpha1.Machine) time.Time {
	return machine.CreationTimestamp.Add(m.creationTimeout(machine))
}

// CloneDeadline returns by when a clone must have ended for the Machine to join before it times out.
func (m *Manager) CloneDeadline(machine *v1alpha1.Machine) time.Time {
	return m.JoinDeadline(machine).Add(-min(m.creationTimeout(machine)/5, maxTimeToJoin))
}

// Expire ends the wait of a Machine that can no longer join in time, and returns the error to report. Its
// MachineSet then replaces it at once with one that can join, so that VCD does not stand idle.
func (m *Manager) Expire(ctx context.Context, machine *v1alpha1.Machine, late error) error {
	if metav1.GetControllerOf(machine) == nil {
		return fmt.Errorf("%w; the Machine is too old to join, so create it anew or raise its creationTimeout", late)
	}
	if err := m.Cluster.Annotate(ctx, machine, v1alpha1.AnnotationKeyMachineEffectiveCreationTimeout, "1s"); err != nil {
		return fmt.Errorf("%w; the Machine will be replaced only when it times out, because its timeout could not be shortened: %s", late, err.Error())
	}
	return fmt.Errorf("%w; too little of the creation timeout is left for a node to join, so the Machine gives way to a new one, which its MachineSet creates", late)
}
