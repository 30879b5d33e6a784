package spi

import (
	"context"
	"net/http"
	"time"

	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

const detachPollGap = 3 * time.Second

// DeleteVM is the one routine that deletes a VM. It first gives the CSI driver
// up to detachWait to take named disks off a running guest, and then detaches
// what is left, because VCD may destroy a disk with its VM.
//
// ErrForbidden can mean that the VM has gone meanwhile; only its vApp can tell.
func (c *Client) DeleteVM(ctx context.Context, vm *VM, detachWait time.Duration) error {
	return c.DeleteVMWhile(ctx, vm, detachWait, func() error { return nil })
}

// DeleteVMWhile is DeleteVM for a reason that can lapse during its waits. It
// asks wanted before each attempt, and ends with its error.
func (c *Client) DeleteVMWhile(ctx context.Context, vm *VM, detachWait time.Duration, wanted func() error) error {
	vm, err := c.awaitDetach(ctx, vm, detachWait)
	if err != nil {
		return err
	}
	defer c.operations.Begin(vm.VAppID)()

	// A VM that needs no undeploy is read again, so that its disks are never judged by an old read.
	id, known := vm.ID, vm
	if !vm.Deployed {
		known = nil
	}
	err = rest.RetryVoid(ctx, func() (err error) {
		if vm, known = known, nil; vm == nil {
			if vm, err = c.readVM(ctx, id); err != nil {
				return err
			}
		}
		if err := wanted(); err != nil {
			return err
		}
		return c.stripAndDelete(ctx, vm)
	})
	if err == nil {
		c.deleted.add(id)
		c.cloner.ForgetShortages()
	}
	return err
}

func (c *Client) awaitDetach(ctx context.Context, vm *VM, limit time.Duration) (_ *VM, err error) {
	for until := time.Now().Add(limit); len(vm.namedDisks) > 0 && vm.PoweredOn() && time.Now().Before(until); {
		if err := rest.Sleep(ctx, min(detachPollGap, time.Until(until))); err != nil {
			return nil, rest.Wrap(err, "wait for named disk %q to be detached", vm.namedDisks[0].Name)
		}
		if vm, err = c.VM(ctx, vm.ID); err != nil {
			return nil, err
		}
	}
	return vm, nil
}

func (c *Client) stripAndDelete(ctx context.Context, vm *VM) error {
	vm, err := c.Undeploy(ctx, vm)
	if err != nil {
		return rest.Wrap(err, "undeploy")
	}
	for len(vm.namedDisks) > 0 {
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
	return c.converge(ctx, vm, change{
		done: func(vm *VM) bool {
			for _, attached := range vm.namedDisks {
				if attached.ID() == disk.ID() {
					return false
				}
			}
			return true
		},
		apply: func(vm *VM) error {
			return c.rest.Run(ctx, rest.WithXML(http.MethodPost, vmPath(vm.ID)+"/disk/action/detach", types.MimeDiskAttachOrDetachParams,
				types.DiskAttachOrDetachParams{Xmlns: types.XMLNamespaceVCloud, Disk: &types.Reference{HREF: disk.HREF}}))
		},
		ignored: "the disk is still attached",
	})
}
