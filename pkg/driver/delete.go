package driver

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/leaving"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// DeleteMachine removes the Machine's VM, at whatever step it stands, and the vApp that was made for
// it alone. It succeeds only once the VM is proved gone. Named disks are detached, never deleted.
//
// MCM also calls it for orphans, with a Machine that it has made up and that is not being deleted.
func (d *Driver) DeleteMachine(ctx context.Context, req *mcm.DeleteMachineRequest) (*mcm.DeleteMachineResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()

	remove := d.deleteMachine
	if req.Machine.DeletionTimestamp == nil {
		remove = d.deleteOrphan
	}
	err := remove(ctx, req)
	if err == nil {
		return &mcm.DeleteMachineResponse{}, nil
	}
	if _, chosen := problem.CodeOf(err); !chosen {
		// MCM soon repeats a delete that fails as Unavailable. After most other codes it would wait 10 minutes, even if VCD recovers at once.
		err = problem.New(codes.Unavailable, "%w%s", err, problem.Advice(err))
	}
	return nil, forMCM(err)
}

func (d *Driver) deleteMachine(ctx context.Context, req *mcm.DeleteMachineRequest) error {
	machine := req.Machine
	if instance.NeverCloned(machine) {
		// Only the API server knows for sure that no placement has been saved.
		current, err := d.cluster.Machine(ctx, machine.Name)
		if err != nil {
			return fmt.Errorf("read the Machine from the API server: %w", err)
		}
		if current == nil || instance.NeverCloned(current) {
			return nil
		}
		machine = current
	}

	scope, err := d.instances.Scope(ctx, machine, req.MachineClass, req.Secret)
	if err != nil {
		return d.unlessMarkedVMGone(machine, err)
	}
	scope.Requested = req.Machine
	hadPlacement := scope.Placement != nil
	vms, err := scope.FindAll(ctx)
	if err != nil {
		return d.unlessMarkedVMGone(machine, err)
	}
	if err := scope.SavePlacementOf(ctx, vms, hadPlacement); err != nil {
		return err
	}
	if err := d.leaveLoadBalancers(ctx, machine, vms); err != nil {
		return err
	}
	if err := scope.Delete(ctx, vms); err != nil {
		return err
	}
	// MCM deletes the Node next, after which its status cannot be corrected.
	scope.ReleaseVolumes(ctx)
	return nil
}

// leaveLoadBalancers waits until no Service's load balancer leads to a running VM. Even a drained node
// passes requests on to the pods of other nodes, and those would fail when its VM stops.
//
// Orphans and repairs need no such wait: they stop only a VM whose Node is not Ready, which the cloud controller takes out by itself.
func (d *Driver) leaveLoadBalancers(ctx context.Context, machine *v1alpha1.Machine, vms []*instance.VM) error {
	waiter := leaving.Waiter{Client: d.options.Target, Nodes: d.options.Nodes, Timeout: d.options.LoadBalancerWait}
	for _, vm := range vms {
		if !vm.PoweredOn() {
			continue
		}
		err := waiter.Await(ctx, cluster.NodeName(machine), vm.ID)
		if errors.Is(err, leaving.ErrTimedOut) {
			d.cluster.Eventf(machine, corev1.EventTypeWarning, "StillLoadBalanced",
				"Stopping the VM although requests may still be sent to it: %v. Look at the cloud controller's log. If there is none any more, remove the annotation %s from the Nodes",
				err, api.AnnotationLoadBalanced)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// unlessMarkedVMGone returns the error of the search for a Machine's VM, unless an operator has said that there is none.
// The Node's volumes are not released then: an operator's word is no proof, and a VM that still runs may be writing to them.
func (d *Driver) unlessMarkedVMGone(machine *v1alpha1.Machine, err error) error {
	if !markedVMGone(machine) {
		return err
	}
	d.cluster.Eventf(machine, corev1.EventTypeWarning, "VMNotChecked",
		"Deleting the Machine without proof that its VM is gone, because annotation %s is set. The check failed with: %v", api.AnnotationVMGone, err)
	return nil
}

func markedVMGone(machine *v1alpha1.Machine) bool {
	return strings.EqualFold(machine.Annotations[api.AnnotationVMGone], "true")
}

func (d *Driver) deleteOrphan(ctx context.Context, req *mcm.DeleteMachineRequest) error {
	class, err := d.classes.OpenAsOwner(ctx, req.MachineClass, req.Secret)
	if err != nil {
		return err
	}
	return d.orphans.Delete(ctx, class, req.Machine.Name, req.Machine.Spec.ProviderID)
}
