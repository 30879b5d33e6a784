package driver

import (
	"context"

	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
)

// InitializeMachine runs the steps that the Machine's VM still needs. After
// CreateMachine there are none; after a control-plane migration a VM may be off.
func (d *Driver) InitializeMachine(ctx context.Context, req *mcm.InitializeMachineRequest) (*mcm.InitializeMachineResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeToCreate(req.Machine))
	defer cancel()

	s, err := d.subject(ctx, req.Machine, req.MachineClass, req.Secret)
	if err != nil {
		return nil, forMCM(err)
	}
	vm, err := d.resume(ctx, s)
	if err != nil {
		return nil, forMCM(err)
	}
	return &mcm.InitializeMachineResponse{ProviderID: s.providerID(vm), NodeName: req.Machine.Name, Addresses: vm.addresses()}, nil
}

// resume finishes a VM that exists. It never clones and never cleans up, since
// the VM may have been a node.
func (d *Driver) resume(ctx context.Context, s *subject) (*held, error) {
	vm, err := s.find(ctx)
	if err != nil {
		return nil, err
	}
	return vm, d.provision(ctx, s, vm)
}
