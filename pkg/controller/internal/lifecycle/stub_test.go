package lifecycle_test

import (
	"context"
	"sync/atomic"

	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// stubDriver makes VMs out of nothing. Its hooks must be set before the library starts.
type stubDriver struct {
	mcm.Driver
	store *store.Store

	onCreate func(context.Context, *mcm.CreateMachineRequest) error
	onDelete func(context.Context) error
	onList   func(*mcm.ListMachinesRequest) (map[string]string, error)

	creates, initializations, deletes atomic.Int32
}

func (d *stubDriver) GetMachineStatus(_ context.Context, req *mcm.GetMachineStatusRequest) (*mcm.GetMachineStatusResponse, error) {
	if req.Machine.Spec.ProviderID == "" {
		return nil, status.Error(codes.NotFound, "no VM")
	}
	return &mcm.GetMachineStatusResponse{ProviderID: req.Machine.Spec.ProviderID, NodeName: req.Machine.Name}, nil
}

func (d *stubDriver) CreateMachine(ctx context.Context, req *mcm.CreateMachineRequest) (*mcm.CreateMachineResponse, error) {
	d.creates.Add(1)
	if d.onCreate != nil {
		if err := d.onCreate(ctx, req); err != nil {
			return nil, err
		}
	}
	return &mcm.CreateMachineResponse{ProviderID: "stub://" + req.Machine.Name, NodeName: req.Machine.Name}, nil
}

func (d *stubDriver) InitializeMachine(context.Context, *mcm.InitializeMachineRequest) (*mcm.InitializeMachineResponse, error) {
	d.initializations.Add(1)
	return &mcm.InitializeMachineResponse{}, nil
}

func (d *stubDriver) DeleteMachine(ctx context.Context, _ *mcm.DeleteMachineRequest) (*mcm.DeleteMachineResponse, error) {
	d.deletes.Add(1)
	if d.onDelete != nil {
		return nil, d.onDelete(ctx)
	}
	return &mcm.DeleteMachineResponse{}, nil
}

func (d *stubDriver) ListMachines(_ context.Context, req *mcm.ListMachinesRequest) (*mcm.ListMachinesResponse, error) {
	if d.onList == nil {
		return &mcm.ListMachinesResponse{}, nil
	}
	machines, err := d.onList(req)
	return &mcm.ListMachinesResponse{MachineList: machines}, err
}
