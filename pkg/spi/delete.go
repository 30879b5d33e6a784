package spi

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

const detachPollInterval = 3 * time.Second

// DeleteVM deletes a VM, but never its named disks, which VCD may destroy along with it. It first gives
// the CSI driver up to detachWait to take them off a running guest, and then detaches those that are left.
//
// ErrForbidden can mean that the VM has gone meanwhile. Only a read of its vApp can tell.
func (c *Client) DeleteVM(ctx context.Context, vm *VM, detachWait time.Duration) error {
	return c.DeleteVMWhile(ctx, vm, detachWait, func() error { return nil })
}

// DeleteVMWhile is DeleteVM for a caller whose reason to delete may end while it waits.
// It calls stillWanted before each attempt, and gives up if that returns an error.
func (c *Client) DeleteVMWhile(ctx context.Context, vm *VM, detachWait time.Duration, stillWanted func() error) error {
	vm, err := c.awaitDetach(ctx, vm, detachWait)
	if err != nil {
		return err
	}
	defer c.operations.Begin(vm.VAppID)()

	current := c.givenThenRead(ctx, vm)
	if !vm.Deployed {
		// The caller's copy may lack a named disk that was attached since. Undeploying
		// reads the VM again, but this VM needs no undeploy, so it is read here.
		current = func() (*VM, error) { return c.readVM(ctx, vm.ID) }
	}
	err = rest.RetryVoid(ctx, func() error {
		vm, err := current()
		if err != nil {
			return err
		}
		if err := stillWanted(); err != nil {
			return err
		}
		return c.detachAndDelete(ctx, vm)
	})
	if err != nil {
		return err
	}
	c.deleted.add(vm.ID)
	c.cloner.ForgetShortages()
	return nil
}

// awaitDetach waits for a running VM to have no named disks, but no longer than limit. It returns the VM as it is then.
func (c *Client) awaitDetach(ctx context.Context, vm *VM, limit time.Duration) (_ *VM, err error) {
	until := time.Now().Add(limit)
	for vm.HasNamedDisks() && vm.PoweredOn() && time.Now().Before(until) {
		if err := rest.Sleep(ctx, min(detachPollInterval, time.Until(until))); err != nil {
			return nil, rest.Wrap(err, "wait for named disk %q to be detached", vm.namedDisks[0].Name)
		}
		if vm, err = c.VM(ctx, vm.ID); err != nil {
			return nil, err
		}
	}
	return vm, nil
}

// detachAndDelete stops the VM, detaches its named disks and deletes it.
func (c *Client) detachAndDelete(ctx context.Context, vm *VM) error {
	vm, err := c.Undeploy(ctx, vm)
	if err != nil {
		return rest.Wrap(err, "undeploy")
	}
	for vm.HasNamedDisks() {
		disk := vm.namedDisks[0]
		if vm, err = c.detach(ctx, vm, disk); err != nil {
			return rest.Wrap(err, "the VM is kept, since named disk %q could not be detached", disk.Name)
		}
	}
	err = c.rest.Run(ctx, rest.Request{Method: http.MethodDelete, Path: vmPath(vm.ID)})
	c.operations.NoteResult(err)
	return err
}

func (c *Client) detach(ctx context.Context, vm *VM, disk lookup.Reference) (*VM, error) {
	return c.changeVM(ctx, vm, vmChange{
		done: func(vm *VM) bool {
			return !slices.ContainsFunc(vm.namedDisks, func(attached lookup.Reference) bool { return attached.ID() == disk.ID() })
		},
		apply: func(vm *VM) error {
			return c.rest.Run(ctx, rest.WithXML(http.MethodPost, vmPath(vm.ID)+"/disk/action/detach", types.MimeDiskAttachOrDetachParams,
				types.DiskAttachOrDetachParams{Xmlns: types.XMLNamespaceVCloud, Disk: &types.Reference{HREF: disk.HREF}}))
		},
		ifNotDone: "the disk is still attached",
	})
}

// DeleteEmptyVApp deletes a vApp if it has no VM and mayDelete agrees. It first waits for the clones and other
// tasks that run on the vApp. It returns the vApp if it has kept it, and nil if there is none any more.
func (c *Client) DeleteEmptyVApp(ctx context.Context, place Place, mayDelete func(*VApp) bool) (*VApp, error) {
	unlock, err := c.pool.vAppLocks.Lock(ctx, place.key())
	if err != nil {
		return nil, err
	}
	defer unlock()

	return rest.Retry(ctx, func() (*VApp, error) {
		vApp, err := c.readSettledVApp(ctx, place)
		if err != nil || !vApp.existsEmpty() {
			return vApp, err
		}
		if !mayDelete(vApp) {
			return vApp, nil
		}
		if vApp.Deployed {
			if err := c.rest.Run(ctx, undeployRequest(vAppPath(vApp.ID))); err != nil {
				return nil, rest.Wrap(err, "undeploy the empty vApp %q", vApp.Name)
			}
			// Somebody else may have put a VM into it while that task ran.
			vApp, err = c.readSettledVApp(ctx, place)
			if err != nil || !vApp.existsEmpty() {
				return vApp, err
			}
		}
		return nil, c.deleteVApp(ctx, place, vApp)
	})
}

func (c *Client) deleteVApp(ctx context.Context, place Place, vApp *VApp) error {
	if err := c.rest.Run(ctx, rest.Request{Method: http.MethodDelete, Path: vAppPath(vApp.ID)}); err != nil {
		return rest.Wrap(err, "delete the empty vApp %q", vApp.Name)
	}
	c.vAppIDs.Delete(place)
	c.noExpiryRequested.Delete(vApp.ID)
	return nil
}
