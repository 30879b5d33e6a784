package driver

import (
	"context"

	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
)

// InitializeMachine runs the steps that the Machine's VM still needs. After
// CreateMachine there are none; after a control-plane migration a VM may be off.
func (d *Driver) InitializeMachine(ctx context.Context, req *mcm.InitializeMachineRequest) (*mcm.InitializeMachineResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, d.createTimeout(req.Machine))
	defer cancel()

	scope, err := d.instances.Scope(ctx, req.Machine, req.MachineClass, req.Secret)
	if err != nil {
		return nil, forMCM(err)
	}
	vm, err := finishExisting(ctx, scope)
	if err != nil {
		return nil, forMCM(err)
	}
	return &mcm.InitializeMachineResponse{ProviderID: scope.ProviderID(vm), NodeName: req.Machine.Name, Addresses: vm.Addresses()}, nil
}

// finishExisting provisions a VM that exists. It never clones and never cleans up, since the VM may have been a node.
func finishExisting(ctx context.Context, scope *instance.Scope) (*instance.VM, error) {
	vm, err := scope.Find(ctx)
	if err != nil {
		return nil, err
	}
	return vm, scope.Provision(ctx, vm)
}
