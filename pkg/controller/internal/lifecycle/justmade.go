package lifecycle

import (
	"context"
	"sync"

	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
)

// SkipInitialization wraps a driver whose CreateMachine returns only a finished VM.
//
// The library calls InitializeMachine right after each CreateMachine. The driver would read
// the VM that it has read a moment ago, so the wrapper gives the create's answer again.
func SkipInitialization(driver mcm.Driver) mcm.Driver { return &justMade{Driver: driver} }

type justMade struct {
	mcm.Driver
	// answers maps the name of a Machine to its *mcm.CreateMachineResponse, until the library's next call for it.
	answers sync.Map
}

func (d *justMade) CreateMachine(ctx context.Context, req *mcm.CreateMachineRequest) (*mcm.CreateMachineResponse, error) {
	made, err := d.Driver.CreateMachine(ctx, req)
	if err == nil {
		d.answers.Store(req.Machine.Name, made)
	}
	return made, err
}

func (d *justMade) InitializeMachine(ctx context.Context, req *mcm.InitializeMachineRequest) (*mcm.InitializeMachineResponse, error) {
	answer, fresh := d.answers.LoadAndDelete(req.Machine.Name)
	if !fresh {
		return d.Driver.InitializeMachine(ctx, req)
	}
	made := answer.(*mcm.CreateMachineResponse)
	return &mcm.InitializeMachineResponse{ProviderID: made.ProviderID, NodeName: made.NodeName, Addresses: made.Addresses}, nil
}

// GetMachineStatus begins each of the library's passes that creates or deletes, so no answer outlives its own pass.
func (d *justMade) GetMachineStatus(ctx context.Context, req *mcm.GetMachineStatusRequest) (*mcm.GetMachineStatusResponse, error) {
	d.answers.Delete(req.Machine.Name)
	return d.Driver.GetMachineStatus(ctx, req)
}
