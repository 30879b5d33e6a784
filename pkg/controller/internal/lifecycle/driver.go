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

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// gatePeriod is how often a running orphan delete checks for a freeze. It can be short, since that reads only memory.
const gatePeriod = 100 * time.Millisecond

var errMachineDeleted = fmt.Errorf("the Machine is being deleted: %w", context.Canceled)

// guardedDriver is the driver as the library sees it.
type guardedDriver struct {
	mcm.Driver
	store    *store.Store
	capacity *capacityWaits
	// orphansFrozen is needed because the library goes on deleting orphans during its own freeze.
	orphansFrozen queue.Gate
	// leading ends when this process ceases to be the leader. It is set before the library starts.
	leading context.Context

	// creates maps the name of a Machine to the context.CancelCauseFunc of its running create.
	creates sync.Map
}

// guarded runs one call of the driver. It cancels the call when the leadership ends, since the
// library's own context never does, and turns a panic into an error of that one call.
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
			// Never return, since the process is about to exit. The library would write the error to the Machine,
			// which aborts Gardener's reconcile, although the next leader carries on where this call stopped.
			select {}
		}
	}()
	return call(ctx, req)
}

// cancelOnDeletion returns a context that ends when the Machine is deleted.
func (g *guardedDriver) cancelOnDeletion(ctx context.Context, name string) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	g.creates.Store(name, cancel)
	// MachineChanged may have seen the deletion before there was anything to cancel.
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

// recordFailure records a failed call as an Event. The Machine's status is not enough,
// since the library keeps an old message there for as long as the new one resembles it.
func (g *guardedDriver) recordFailure(ctx context.Context, machine *v1alpha1.Machine, reason string, err error) {
	if err != nil && !errors.Is(context.Cause(ctx), errMachineDeleted) {
		decoded, _ := status.FromError(err)
		g.store.Event(machine, corev1.EventTypeWarning, reason, decoded.Message())
	}
}

// makeVM runs a call that makes or starts the Machine's VM, and records how it went.
func makeVM[Request, Response any](ctx context.Context, g *guardedDriver, machine *v1alpha1.Machine, req *Request, call func(context.Context, *Request) (*Response, error)) (*Response, error) {
	ctx, done := g.cancelOnDeletion(ctx, machine.Name)
	defer done()
	end := g.capacity.beginAttempt(machine)
	resp, err := guarded(ctx, g, req, call)
	end(err)
	g.recordFailure(ctx, machine, "CreateFailed", err)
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
	// The library makes up a Machine for an orphan, and that has no deletion timestamp.
	if orphan := req.Machine.DeletionTimestamp == nil; orphan {
		return g.deleteOrphan(ctx, req)
	}
	resp, err := guarded(ctx, g, req, g.Driver.DeleteMachine)
	if err == nil && req.Machine.Spec.ProviderID != "" {
		g.capacity.vmDeleted(req.Machine)
	}
	g.recordFailure(ctx, req.Machine, "DeleteFailed", err)
	return resp, err
}

// deleteOrphan checks for a freeze before the delete and during it, since a delete can wait minutes for disks or a busy vApp.
func (g *guardedDriver) deleteOrphan(ctx context.Context, req *mcm.DeleteMachineRequest) (*mcm.DeleteMachineResponse, error) {
	frozen := func() error {
		if why := g.orphansFrozen(req.MachineClass.Name); why != nil {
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

// ListMachines returns an empty list instead of an error. The library stops its orphan
// sweep at the first error, so one broken class would keep all later ones from being swept.
func (g *guardedDriver) ListMachines(ctx context.Context, req *mcm.ListMachinesRequest) (*mcm.ListMachinesResponse, error) {
	resp, err := guarded(ctx, g, req, g.Driver.ListMachines)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot list the VMs of a class, so this orphan sweep skips it", "class", req.MachineClass.Name)
		return &mcm.ListMachinesResponse{}, nil
	}
	return resp, nil
}

func (g *guardedDriver) GetVolumeIDs(ctx context.Context, req *mcm.GetVolumeIDsRequest) (*mcm.GetVolumeIDsResponse, error) {
	return guarded(ctx, g, req, g.Driver.GetVolumeIDs)
}
