package driver

import (
	"context"

	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
)

// GetMachineStatus succeeds only for a VM that needs no further step, or whose
// Machine is being deleted. A half-made one is NotFound until the Machine has a
// provider ID, so that CreateMachine finishes it or cleans up, and
// Uninitialized from then on.
func (d *Driver) GetMachineStatus(ctx context.Context, req *mcm.GetMachineStatusRequest) (*mcm.GetMachineStatusResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	if neverCloned(req.Machine) {
		return nil, forMCM(errGone)
	}
	s, err := d.subject(ctx, req.Machine, req.MachineClass, req.Secret)
	var vm *held
	if err == nil {
		vm, err = s.find(ctx)
	}
	if err != nil && req.Machine.DeletionTimestamp != nil && vouchedGone(req.Machine) {
		// An error here would stop the deletion before DeleteMachine could honour the annotation.
		return nil, forMCM(errGone)
	} else if err != nil {
		return nil, forMCM(err)
	}

	// MCM reads the response of an Uninitialized error too.
	response := &mcm.GetMachineStatusResponse{ProviderID: s.providerID(vm), NodeName: req.Machine.Name, Addresses: vm.addresses()}
	switch {
	case d.finished(s, vm):
		return response, nil
	case req.Machine.DeletionTimestamp != nil:
		// MCM asks only for the Node's name now, and takes it only from a success. Without it the
		// Node of a VM whose power-on is under way would never be deleted.
		return response, nil
	case req.Machine.Spec.ProviderID == "":
		return nil, forMCM(problemf(codes.NotFound, "VM %q is not finished", vm.Name))
	}
	return response, forMCM(problemf(codes.Uninitialized, "VM %q is not finished or not running", vm.Name))
}
