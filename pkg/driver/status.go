package driver

import (
	"cmp"
	"context"
	"errors"

	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/absence"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
)

// GetMachineStatus succeeds only for a VM that needs no further step, or whose Machine is being
// deleted. A half-made one is NotFound until the Machine has a provider ID, so that
// CreateMachine finishes it or cleans up. From then on it is Uninitialized.
func (d *Driver) GetMachineStatus(ctx context.Context, req *mcm.GetMachineStatusRequest) (*mcm.GetMachineStatusResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	if instance.NeverCloned(req.Machine) {
		return nil, forMCM(absence.ErrGone)
	}
	scope, err := d.instances.Scope(ctx, req.Machine, req.MachineClass, req.Secret)
	var vm *instance.VM
	if err == nil {
		vm, err = scope.Find(ctx)
	}
	deleting := req.Machine.DeletionTimestamp != nil
	if deleting && errors.Is(err, absence.ErrGone) && scope != nil && scope.Placement != nil {
		// After a NotFound, MCM never asks for the Node's name again. So only the VCD that holds the VM may say it, or the Node would be left.
		err = cmp.Or(scope.Class.ProverAt(scope.Placement.Site).CheckSameVCD(), err)
	}
	if err != nil && deleting && markedVMGone(req.Machine) {
		// An error here would stop the deletion before DeleteMachine could honour the annotation.
		return nil, forMCM(absence.ErrGone)
	} else if err != nil {
		return nil, forMCM(err)
	}

	response := &mcm.GetMachineStatusResponse{ProviderID: scope.ProviderID(vm), NodeName: req.Machine.Name, Addresses: vm.Addresses()}
	switch {
	case scope.Provisioned(vm):
		return response, nil
	case deleting:
		// MCM asks only for the Node's name now, and takes it only from a success. Without it the
		// Node of a VM whose power-on is under way would never be deleted.
		return response, nil
	case req.Machine.Spec.ProviderID == "":
		return nil, forMCM(problem.New(codes.NotFound, "VM %q is not finished, so the create must be resumed", vm.Name))
	}
	// MCM reads the response of an Uninitialized error too.
	return response, forMCM(problem.New(codes.Uninitialized, "VM %q is not finished or not running, so it must be initialized", vm.Name))
}
