package driver

import (
	"context"

	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// ListMachines returns this cluster's VMs in the class's VDCs. MCM hands those
// without a Machine to DeleteMachine, so nothing else is ever listed.
func (d *Driver) ListMachines(ctx context.Context, req *mcm.ListMachinesRequest) (*mcm.ListMachinesResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	if !api.Serves(req.MachineClass) {
		return &mcm.ListMachinesResponse{}, nil
	}
	class, err := d.classes.OpenAsOwner(ctx, req.MachineClass, req.Secret)
	if err != nil {
		return nil, forMCM(err)
	}
	machines, err := d.orphans.List(ctx, class)
	if err != nil {
		return nil, forMCM(err)
	}
	return &mcm.ListMachinesResponse{MachineList: machines}, nil
}
