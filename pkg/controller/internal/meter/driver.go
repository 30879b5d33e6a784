package meter

import (
	"context"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/metrics"
)

// Driver wraps a driver and measures its calls. It leaves out GetVolumeIDs, which asks nothing of VCD.
type Driver struct{ driver.Driver }

func measure[Request, Response any](ctx context.Context, operation string, call func(context.Context, Request) (Response, error), req Request) (Response, error) {
	began := time.Now()
	resp, err := call(ctx, req)
	mcm.DriverAPIRequestDuration.WithLabelValues(provider, operation).Observe(time.Since(began).Seconds())
	if err == nil {
		return resp, nil
	}
	// NotFound and Uninitialized are no failures. They are how the driver tells MCM that a VM is still to be made or started.
	if decoded, _ := status.FromError(err); decoded.Code() != codes.NotFound && decoded.Code() != codes.Uninitialized {
		mcm.DriverFailedAPIRequests.WithLabelValues(provider, operation, decoded.Code().String()).Inc()
	}
	return resp, err
}

// CreateMachine is measured as create_machine.
func (d Driver) CreateMachine(ctx context.Context, req *driver.CreateMachineRequest) (*driver.CreateMachineResponse, error) {
	return measure(ctx, "create_machine", d.Driver.CreateMachine, req)
}

// InitializeMachine is measured as initialize_machine.
func (d Driver) InitializeMachine(ctx context.Context, req *driver.InitializeMachineRequest) (*driver.InitializeMachineResponse, error) {
	return measure(ctx, "initialize_machine", d.Driver.InitializeMachine, req)
}

// GetMachineStatus is measured as get_machine_status.
func (d Driver) GetMachineStatus(ctx context.Context, req *driver.GetMachineStatusRequest) (*driver.GetMachineStatusResponse, error) {
	return measure(ctx, "get_machine_status", d.Driver.GetMachineStatus, req)
}

// DeleteMachine is measured as delete_machine.
func (d Driver) DeleteMachine(ctx context.Context, req *driver.DeleteMachineRequest) (*driver.DeleteMachineResponse, error) {
	return measure(ctx, "delete_machine", d.Driver.DeleteMachine, req)
}

// ListMachines is measured as list_machines.
func (d Driver) ListMachines(ctx context.Context, req *driver.ListMachinesRequest) (*driver.ListMachinesResponse, error) {
	return measure(ctx, "list_machines", d.Driver.ListMachines, req)
}
