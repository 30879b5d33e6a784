package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// gatePeriod can be short, since a gate reads only memory.
const gatePeriod = 100 * time.Millisecond

var errMachineDeleted = fmt.Errorf("the Machine is being deleted: %w", context.Canceled)

// guardedDriver stands between the library and the driver. It ends calls with
// the leadership, since the library's context never ends, and survives panics.
type guardedDriver struct {
	mcm.Driver
	store    *store.Store
	capacity *capacityWaits
	// frozen gates orphan deletes, which the library goes on with during its own freeze.
	frozen queue.Gate
	// leading is set before the library starts.
	leading context.Context

	// creates maps the name of a Machine to what cancels its running create.
	creates sync.Map
}

func guarded[Request, Response any](ctx context.Context, g *guardedDriver, req *Request, call func(context.Context, *Request) (*Response, error)) (resp *Response, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.leading, cancel)()

	defer func() {
		if cause := recover(); cause != nil {
			klog.FromContext(ctx).Error(nil, "The driver panicked", "cause", cause, "stack", string(debug.Stack()))
			resp, err = nil, status.Error(codes.Internal, "the driver panicked; this is a bug, and the controller's log has the details")
		}
		if g.leading.Err() != nil {
			// An error would be written to the Machine and abort Gardener's reconcile, though the
			// next leader carries on where this call stopped. The process is about to exit.
			select {}
		}
	}()
	return call(ctx, req)
}

// cancellable lets the deletion of a Machine end its create.
func (g *guardedDriver) cancellable(ctx context.Context, name string) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	g.creates.Store(name, cancel)
	// The deletion may have been seen before the line above.
	if machine := g.store.CachedMachine(name); machine == nil || machine.DeletionTimestamp != nil {
		cancel(errMachineDeleted)
	}
	return ctx, func() {
		g.creates.Delete(name)
		cancel(nil)
	}
}

func (g *guardedDriver) cancelCreate(name string) {
	if cancel, running := g.creates.Load(name); running {
		cancel.(context.CancelCauseFunc)(errMachineDeleted)
	}
}

// report repeats a failure as an Event. The library keeps an old message in the
// Machine's status for as long as the new one resembles it.
func (g *guardedDriver) report(ctx context.Context, machine *v1alpha1.Machine, reason string, err error) {
	if err != nil && !errors.Is(context.Cause(ctx), errMachineDeleted) {
		decoded, _ := status.FromError(err)
		g.store.Event(machine, corev1.EventTypeWarning, reason, decoded.Message())
	}
}

// makeVM runs a call that makes or starts the Machine's VM, and notes how it went.
func makeVM[Request, Response any](ctx context.Context, g *guardedDriver, machine *v1alpha1.Machine, req *Request, call func(context.Context, *Request) (*Response, error)) (*Response, error) {
	ctx, done := g.cancellable(ctx, machine.Name)
	defer done()
	end := g.capacity.begin(machine)
	resp, err := guarded(ctx, g, req, call)
	end(err)
	g.report(ctx, machine, "CreateFailed", err)
	return resp, err
}

func (g *guardedDriver) CreateMachine(ctx context.Context, req *mcm.CreateMachineRequest) (*mcm.CreateMachineResponse, error) {
	req.Secret = g.withOwnUserData(req.MachineClass, req.Secret)
	return makeVM(ctx, g, req.Machine, req, g.Driver.CreateMachine)
}

func (g *guardedDriver) InitializeMachine(ctx context.Context, req *mcm.InitializeMachineRequest) (*mcm.InitializeMachineResponse, error) {
	req.Secret = g.withOwnUserData(req.MachineClass, req.Secret)
	return makeVM(ctx, g, req.Machine, req, g.Driver.InitializeMachine)
}

func (g *guardedDriver) GetMachineStatus(ctx context.Context, req *mcm.GetMachineStatusRequest) (*mcm.GetMachineStatusResponse, error) {
	return guarded(ctx, g, req, g.Driver.GetMachineStatus)
}

func (g *guardedDriver) DeleteMachine(ctx context.Context, req *mcm.DeleteMachineRequest) (*mcm.DeleteMachineResponse, error) {
	if orphan := req.Machine.DeletionTimestamp == nil; orphan {
		return g.deleteOrphan(ctx, req)
	}
	resp, err := guarded(ctx, g, req, g.Driver.DeleteMachine)
	if err == nil && req.Machine.Spec.ProviderID != "" {
		g.capacity.vmDeleted(req.Machine)
	}
	g.report(ctx, req.Machine, "DeleteFailed", err)
	return resp, err
}

// deleteOrphan goes on asking the gate, since a delete can wait minutes for disks or a busy vApp.
func (g *guardedDriver) deleteOrphan(ctx context.Context, req *mcm.DeleteMachineRequest) (*mcm.DeleteMachineResponse, error) {
	frozen := func() error {
		if why := g.frozen(req.MachineClass.Name); why != nil {
			return fmt.Errorf("orphan deletes are frozen: %w", why)
		}
		return nil
	}
	if why := frozen(); why != nil {
		return nil, status.Error(codes.Unavailable, why.Error())
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go wait.UntilWithContext(ctx, func(context.Context) {
		if why := frozen(); why != nil {
			cancel(why)
		}
	}, gatePeriod)
	return guarded(ctx, g, req, g.Driver.DeleteMachine)
}

// ListMachines lists nothing instead of failing, since the library stops its
// sweep at the first error, and one broken class would shield all later ones.
func (g *guardedDriver) ListMachines(ctx context.Context, req *mcm.ListMachinesRequest) (*mcm.ListMachinesResponse, error) {
	resp, err := guarded(ctx, g, req, g.Driver.ListMachines)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Skipping a class in this orphan sweep", "class", req.MachineClass.Name)
		return &mcm.ListMachinesResponse{}, nil
	}
	return resp, nil
}

func (g *guardedDriver) GetVolumeIDs(ctx context.Context, req *mcm.GetVolumeIDsRequest) (*mcm.GetVolumeIDsResponse, error) {
	return guarded(ctx, g, req, g.Driver.GetVolumeIDs)
}
