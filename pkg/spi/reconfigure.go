package spi

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// Shape is what a reconfiguration makes of a stopped VM.
type Shape struct {
	Name string
	// Description goes along with any change, because a reconfiguration without one clears it.
	Description string
	Hardware    Hardware
	DataDisks   []DataDisk
	// RootPolicy, unless nil, takes the root disk from another storage policy to which the template has pinned it.
	RootPolicy *StoragePolicy
	// Firmware is "bios" or "efi", or empty to keep the VM's.
	Firmware string
}

func (vm *VM) has(shape Shape) bool {
	return vm.Name == shape.Name && shape.Hardware.Over(vm.Hardware) == vm.Hardware && len(vm.missingDisks(shape.DataDisks)) == 0 &&
		!vm.rootPinnedAwayFrom(shape.RootPolicy) && (shape.Firmware == "" || shape.Firmware == firmwareOf(vm.spec))
}

// Reconfigure gives a stopped VM its name, size, firmware and data disks, in one task.
func (c *Client) Reconfigure(ctx context.Context, vm *VM, shape Shape) (*VM, error) {
	if err := shape.Hardware.Fits(vm.Hardware); err != nil {
		return nil, err
	}
	ignored := "the VM does not have the size and disks asked for"
	if shape.Firmware != "" {
		if err := c.CheckFirmware(ctx); err != nil {
			return nil, err
		}
		ignored = "the VM does not have the firmware, size and disks asked for"
	}
	return c.converge(ctx, vm, change{
		done: func(vm *VM) bool { return vm.has(shape) },
		apply: func(vm *VM) error {
			reconfigure, err := reconfigureRequest(vm, shape)
			if err != nil {
				return err
			}
			if err = c.rest.Run(ctx, reconfigure); !rest.NeedsConsolidation(err) {
				return err
			}
			if err := c.consolidate(ctx, vm); err != nil {
				return err
			}
			return c.rest.Run(ctx, reconfigure)
		},
		ignored: ignored,
	})
}

func (c *Client) consolidate(ctx context.Context, vm *VM) error {
	err := c.rest.Run(ctx, rest.Request{Method: http.MethodPost, Path: vmPath(vm.ID) + "/action/consolidate"})
	if errors.Is(err, ErrForbidden) {
		return rest.Wrap(err, `in a fast-provisioned VDC the root disk can grow only with the right "vApp: VM Migrate, Force Undeploy, Relocate, Consolidate"`)
	}
	return rest.Wrap(err, "consolidate the root disk")
}

// reconfigureRequest sends back the VM's own section and changes only what
// differs, so that what a policy has set, or what we do not know about, stays.
func reconfigureRequest(vm *VM, shape Shape) (rest.Request, error) {
	if vm.spec == nil {
		return rest.Request{}, rest.Errorf(ErrUnavailable, "VCD's description of the VM has no VmSpecSection")
	}
	spec, want := *vm.spec, shape.Hardware.Over(vm.Hardware)
	spec.Modified, spec.Info = new(true), "Virtual machine specification"
	spec.Firmware = cmp.Or(shape.Firmware, spec.Firmware)
	if want.CoresPerSocket == 0 || want.CPUs%want.CoresPerSocket != 0 {
		want.CoresPerSocket = 1
	}
	spec.NumCpus, spec.NumCoresPerSocket = &want.CPUs, &want.CoresPerSocket
	// Reservations and shares follow from the size, so the template's would be wrong.
	if want.CPUs != vm.Hardware.CPUs {
		spec.CpuResourceMhz = nil
	}
	if want.MemoryMiB != vm.Hardware.MemoryMiB {
		spec.MemoryResourceMb = &types.MemoryResourceMb{Configured: want.MemoryMiB}
	}

	// VCD takes any disk in the request for a change to it, which a linked clone refuses.
	spec.DiskSection = nil
	if added := vm.missingDisks(shape.DataDisks); want.DiskMiB != vm.Hardware.DiskMiB || len(added) > 0 || vm.rootPinnedAwayFrom(shape.RootPolicy) {
		spec.DiskSection = vm.diskSection(want.DiskMiB, shape.RootPolicy, added)
	}
	params := types.Vm{
		Xmlns:         types.XMLNamespaceVCloud,
		Ovf:           types.XMLNamespaceOVF,
		Name:          shape.Name,
		Description:   shape.Description,
		VmSpecSection: &spec,
		ComputePolicy: vm.policies,
	}
	if shape.Name != vm.Name {
		params.GuestCustomizationSection = noCustomization(shape.Name)
	}
	return rest.WithXML(http.MethodPost, vmPath(vm.ID)+"/action/reconfigureVm", types.MimeVM, params), nil
}
