package driver

import (
	"context"
	"fmt"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/annotations"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxTimeToJoin is what is set aside, after the clone, for the other steps, the boot and the join.
const maxTimeToJoin = 4 * time.Minute

// creationTimeout follows MCM's order: annotation, Machine, flag.
func (d *Driver) creationTimeout(machine *v1alpha1.Machine) time.Duration {
	if timeout, _ := annotations.GetEffectiveMachineCreationTimeout(machine); timeout != nil {
		return timeout.Duration
	}
	if settings := machine.Spec.MachineConfiguration; settings != nil && settings.MachineCreationTimeout != nil {
		return settings.MachineCreationTimeout.Duration
	}
	return d.options.CreationTimeout
}

// JoinDeadline returns when MCM gives up on a Machine that has not joined.
func (d *Driver) JoinDeadline(machine *v1alpha1.Machine) time.Time {
	return machine.CreationTimestamp.Add(d.creationTimeout(machine))
}

// timeToCreate lets a call run until its Machine times out, and gives one that
// comes later still a chance to finish a VM that exists.
func (d *Driver) timeToCreate(machine *v1alpha1.Machine) time.Duration {
	return max(time.Until(d.JoinDeadline(machine)), 2*time.Minute)
}

// cloneDeadline is the last end of a clone that still lets the Machine join
// before it times out and its bootstrap token expires.
func (d *Driver) cloneDeadline(machine *v1alpha1.Machine) time.Time {
	return d.JoinDeadline(machine).Add(-min(d.creationTimeout(machine)/5, maxTimeToJoin))
}

// giveWay ends the wait of a Machine that can no longer join in time. Its
// MachineSet then replaces it at once with one that can, which keeps VCD busy.
func (d *Driver) giveWay(ctx context.Context, machine *v1alpha1.Machine, late error) error {
	if metav1.GetControllerOf(machine) == nil {
		return fmt.Errorf("%w; the Machine is too old to join, so create it anew or raise its creationTimeout", late)
	}
	if err := d.cluster.Annotate(ctx, machine, v1alpha1.AnnotationKeyMachineEffectiveCreationTimeout, "1s"); err != nil {
		return fmt.Errorf("%w; the Machine will be replaced when it times out, as hastening that failed: %s", late, err.Error())
	}
	return fmt.Errorf("%w; too little of its creation timeout is left, so the Machine gives way to a new one", late)
}
