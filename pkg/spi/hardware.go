package spi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
)

// Hardware is the size of a VM. As a wish, a zero field leaves the VM as it is.
type Hardware struct {
	CPUs      int
	MemoryMiB int64
	// DiskMiB is the size of the root disk.
	DiskMiB int64
}

// over returns the hardware that results from applying the wish to current.
func (h Hardware) over(current Hardware) Hardware {
	return Hardware{
		CPUs:      cmp.Or(h.CPUs, current.CPUs),
		MemoryMiB: cmp.Or(h.MemoryMiB, current.MemoryMiB),
		DiskMiB:   cmp.Or(h.DiskMiB, current.DiskMiB),
	}
}

// Fits returns an error if current cannot be changed into h.
func (h Hardware) Fits(current Hardware) error {
	if h.DiskMiB != 0 && h.DiskMiB < current.DiskMiB {
		return newFault(ErrInvalid, "a root disk of %d MiB is smaller than the template's %d MiB, and disks cannot shrink", h.DiskMiB, current.DiskMiB)
	}
	return nil
}

func hardwareItems(vm *types.Vm) []*types.VirtualHardwareItem {
	if vm.VirtualHardwareSection == nil {
		return nil
	}
	return vm.VirtualHardwareSection.Item
}

func hardwareOf(vm *types.Vm) Hardware {
	var h Hardware
	for _, item := range hardwareItems(vm) {
		switch item.ResourceType {
		case types.ResourceTypeProcessor:
			h.CPUs = int(item.VirtualQuantity)
		case types.ResourceTypeMemory:
			h.MemoryMiB = item.VirtualQuantity
		case types.ResourceTypeDisk:
			if h.DiskMiB == 0 && len(item.HostResource) > 0 && item.HostResource[0].Disk == "" {
				h.DiskMiB = int64(item.HostResource[0].Capacity)
			}
		}
	}
	return h
}

// needsConsolidation matches VCD's refusal to grow the disk of a linked clone.
var needsConsolidation = regexp.MustCompile(`(?i)consolidat|has snapshots|linked clone|fast.provision`)

// Resize gives a stopped VM its size. The description goes along, because a
// reconfiguration without one clears it.
func (c *Client) Resize(ctx context.Context, vm *VM, wish Hardware, description string) (*VM, error) {
	if err := wish.Fits(vm.Hardware); err != nil {
		return nil, err
	}
	return c.converge(ctx, vm, change{
		done: func(vm *VM) bool { return wish.over(vm.Hardware) == vm.Hardware },
		apply: func(vm *VM) error {
			resize, err := resizeRequest(vm, wish.over(vm.Hardware), description)
			if err != nil {
				return err
			}
			if err = c.run(ctx, resize); err == nil || !needsConsolidation.MatchString(err.Error()) {
				return err
			}
			if err := c.consolidate(ctx, vm); err != nil {
				return err
			}
			return c.run(ctx, resize)
		},
		ignored: "the VM does not have the size asked for; a sizing policy of the VDC may fix it",
	})
}

func (c *Client) consolidate(ctx context.Context, vm *VM) error {
	err := c.run(ctx, request{method: http.MethodPost, path: vmPath(vm.ID) + "/action/consolidate"})
	if errors.Is(err, ErrForbidden) {
		return describe(err, `in a fast-provisioned VDC the root disk can grow only with the right "vApp: VM Migrate, Force Undeploy, Relocate, Consolidate"`)
	}
	return describe(err, "consolidate the root disk")
}

// resizeRequest sends back the VM's own section with the new sizes, so that
// what it does not know about stays as it is.
func resizeRequest(vm *VM, want Hardware, description string) (request, error) {
	if vm.spec == nil {
		return request{}, newFault(ErrUnavailable, "VCD's description of the VM has no VmSpecSection")
	}
	spec := *vm.spec
	spec.Modified, spec.Info = new(true), "Virtual machine specification"
	spec.NumCpus = &want.CPUs
	if cores := spec.NumCoresPerSocket; cores != nil && (*cores == 0 || want.CPUs%*cores != 0) {
		spec.NumCoresPerSocket = new(1)
	}
	// Reservations and shares follow from the size, so the template's would be wrong.
	spec.CpuResourceMhz, spec.MemoryResourceMb = nil, &types.MemoryResourceMb{Configured: want.MemoryMiB}

	// VCD takes any disk in the request for a change to it, which a linked clone refuses.
	spec.DiskSection = nil
	if want.DiskMiB != vm.Hardware.DiskMiB {
		spec.DiskSection = withRootDisk(vm.spec.DiskSection, want.DiskMiB)
	}
	return withXML(http.MethodPost, vmPath(vm.ID)+"/action/reconfigureVm", types.MimeVM, types.Vm{
		Xmlns:         types.XMLNamespaceVCloud,
		Ovf:           types.XMLNamespaceOVF,
		Name:          vm.Name,
		Description:   description,
		VmSpecSection: &spec,
		ComputePolicy: vm.policies,
	}), nil
}

// withRootDisk lists every disk, since VCD removes those that are left out.
func withRootDisk(current *types.DiskSection, sizeMiB int64) *types.DiskSection {
	if current == nil {
		return nil
	}
	root := slices.IndexFunc(current.DiskSettings, func(d *types.DiskSettings) bool { return d.Disk == nil })
	section := &types.DiskSection{}
	for i, settings := range current.DiskSettings {
		disk := *settings
		// These repeat the size in bytes, and would contradict the new one.
		disk.VirtualQuantity, disk.VirtualQuantityUnit = nil, ""
		// A storage policy that limits IOPS refuses an explicit zero.
		if disk.IopsAllocation != nil && disk.IopsAllocation.Reservation == 0 {
			disk.IopsAllocation = nil
		}
		if i == root {
			disk.SizeMb = sizeMiB
		}
		section.DiskSettings = append(section.DiskSettings, &disk)
	}
	return section
}
