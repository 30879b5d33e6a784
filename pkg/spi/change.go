package spi

import (
	"context"
	"errors"
	"net/http"

	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// change is one thing to make true of a VM.
type change struct {
	done  func(*VM) bool
	apply func(*VM) error
	// ignored explains a change that VCD reported as done, but does not show.
	ignored string
}

// converge makes a change unless the VM already shows it, and returns the VM as
// read afterwards. Each attempt starts from what VCD shows, so a request whose
// reply was lost is not sent again.
func (c *Client) converge(ctx context.Context, vm *VM, ch change) (*VM, error) {
	defer c.operations.Begin(vm.VAppID)()

	id, known := vm.ID, vm
	return rest.Retry(ctx, func() (vm *VM, err error) {
		if vm, known = known, nil; vm == nil {
			if vm, err = c.readVM(ctx, id); err != nil {
				return nil, err
			}
		}
		if err := rest.BusyWith(vm.tasks); err != nil {
			return nil, err
		}
		if ch.done(vm) {
			return vm, nil
		}

		refusal := ch.apply(vm)
		if errors.Is(refusal, rest.ErrBusy) || errors.Is(refusal, ErrUnavailable) || ctx.Err() != nil && refusal != nil {
			c.operations.NoteResult(refusal)
			return nil, refusal
		}
		// Even after a refusal the change may be there: somebody else can have made it first.
		vm, err = c.VM(ctx, id)
		switch {
		case err == nil && ch.done(vm):
			return vm, nil
		case refusal != nil:
			return nil, refusal
		case err != nil:
			return nil, err
		}
		return nil, rest.Errorf(ErrRejected, "VCD reported success, but %s", ch.ignored)
	})
}

// maxFailedPowerOns is how many power-on tasks may fail in one call. VCD can hide vSphere's reason
// behind the words of an outage, and a lack of room does not pass within seconds.
const maxFailedPowerOns = 2

// PowerOn starts the VM. It does not force guest customization.
func (c *Client) PowerOn(ctx context.Context, vm *VM) (*VM, error) {
	failedTasks := 0
	return c.converge(ctx, vm, change{
		done: (*VM).PoweredOn,
		apply: func(vm *VM) error {
			err := c.rest.Run(ctx, rest.Request{Method: http.MethodPost, Path: vmPath(vm.ID) + "/power/action/powerOn"})
			if rest.IsTaskFailure(err) && errors.Is(err, ErrUnavailable) {
				if failedTasks++; failedTasks >= maxFailedPowerOns {
					return rest.Errorf(ErrRejected, "VCD failed %d times to start it, and last said: %v", failedTasks, err)
				}
			}
			return err
		},
		ignored: "the VM is not running",
	})
}

// Reset restarts a running VM, without guest customization. No read shows whether
// that has happened, so it is sent again only if VCD was too busy to take it.
func (c *Client) Reset(ctx context.Context, vm *VM) error {
	defer c.operations.Begin(vm.VAppID)()
	return rest.RetryVoid(ctx, func() error {
		err := c.rest.Run(ctx, rest.Request{Method: http.MethodPost, Path: vmPath(vm.ID) + "/power/action/reset"})
		c.operations.NoteResult(err)
		if err != nil && !errors.Is(err, rest.ErrBusy) {
			return rest.NoRetry(err)
		}
		return err
	})
}

// Undeploy cuts the VM's power and frees its resources. A plain power-off would
// leave it deployed, and so impossible to delete.
func (c *Client) Undeploy(ctx context.Context, vm *VM) (*VM, error) {
	return c.converge(ctx, vm, change{
		done:    func(vm *VM) bool { return !vm.Deployed && !vm.PoweredOn() },
		apply:   func(vm *VM) error { return c.rest.Run(ctx, undeployRequest(vmPath(vm.ID))) },
		ignored: "the VM is still deployed",
	})
}

func undeployRequest(path string) rest.Request {
	return rest.WithXML(http.MethodPost, path+"/action/undeploy", types.MimeUndeployVappParams,
		types.UndeployVAppParams{Xmlns: types.XMLNamespaceVCloud, UndeployPowerAction: "powerOff"})
}
