package spi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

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

// CheckFirmware returns an ErrInvalid if this VCD cannot set a VM's firmware.
func (c *Client) CheckFirmware(ctx context.Context) error {
	return rest.RetryVoid(ctx, func() error {
		features, err := c.rest.Features(ctx)
		if err == nil && !features.SetsFirmware {
			return rest.Errorf(ErrInvalid, "VCD can set a VM's firmware only from 10.4.1 (API version %s) on; "+
				"remove the key, and use a template that has the firmware already", rest.FirmwareAPIVersion)
		}
		return err
	})
}

// Hardware is the size of a VM. As a wish, a zero field leaves the VM as it is.
type Hardware struct {
	CPUs           int
	CoresPerSocket int
	MemoryMiB      int64
	// DiskMiB is the size of the root disk.
	DiskMiB int64
}

// Over returns the hardware that results from applying the wish to current.
func (h Hardware) Over(current Hardware) Hardware {
	return Hardware{
		CPUs:           cmp.Or(h.CPUs, current.CPUs),
		CoresPerSocket: cmp.Or(h.CoresPerSocket, current.CoresPerSocket),
		MemoryMiB:      cmp.Or(h.MemoryMiB, current.MemoryMiB),
		DiskMiB:        cmp.Or(h.DiskMiB, current.DiskMiB),
	}
}

// Fits returns an error if current cannot be changed into h.
func (h Hardware) Fits(current Hardware) error {
	if h.DiskMiB != 0 && h.DiskMiB < current.DiskMiB {
		return rest.Errorf(ErrInvalid, "a root disk of %d MiB is smaller than the template's %d MiB, and the controller cannot shrink a disk without cutting off its file system", h.DiskMiB, current.DiskMiB)
	}
	if cpus := h.Over(current).CPUs; h.CoresPerSocket != 0 && cpus%h.CoresPerSocket != 0 {
		return rest.Errorf(ErrInvalid, "%d cores per socket do not divide %d CPUs", h.CoresPerSocket, cpus)
	}
	return nil
}

// DataDisk is a disk of the VM's own, beside those of its template.
type DataDisk struct {
	SizeMiB int64
	// StoragePolicy is nil for the VM's.
	StoragePolicy *StoragePolicy
}

// Each data disk has a fixed place, on the bus that templates are least likely
// to use. So VCD shows which are there, whatever the template had.
const (
	dataBus = 3
	// controllerUnit is taken by a SCSI controller itself.
	controllerUnit = 7
	paravirtual    = "5"
)

func (vm *VM) disks() []*types.DiskSettings {
	if vm.spec == nil || vm.spec.DiskSection == nil {
		return nil
	}
	return vm.spec.DiskSection.DiskSettings
}

// missingDisks describes those of the data disks that the VM does not have yet.
func (vm *VM) missingDisks(wanted []DataDisk) (missing []*types.DiskSettings) {
	for unit, disk := range wanted {
		if unit >= controllerUnit {
			unit++
		}
		if slices.ContainsFunc(vm.disks(), func(d *types.DiskSettings) bool { return d.BusNumber == dataBus && d.UnitNumber == unit }) {
			continue
		}
		settings := &types.DiskSettings{SizeMb: disk.SizeMiB, BusNumber: dataBus, UnitNumber: unit, AdapterType: paravirtual, ThinProvisioned: new(true)}
		if disk.StoragePolicy != nil {
			settings.StorageProfile, settings.OverrideVmDefault = &types.Reference{HREF: disk.StoragePolicy.href}, true
		}
		missing = append(missing, settings)
	}
	return missing
}

// rootDisk returns the index of the root disk, or -1.
func (vm *VM) rootDisk() int {
	return slices.IndexFunc(vm.disks(), func(d *types.DiskSettings) bool { return d.Disk == nil && d.BusNumber != dataBus })
}

// rootPinnedAwayFrom reports whether the root disk has a storage policy of its own that is not the wanted one, which may be nil.
// A clone's policy does not apply to a disk that the template has pinned.
func (vm *VM) rootPinnedAwayFrom(wanted *StoragePolicy) bool {
	root := vm.rootDisk()
	return wanted != nil && root >= 0 && vm.disks()[root].OverrideVmDefault && idOf(vm.disks()[root].StorageProfile) != wanted.ID
}

// diskSection lists every disk, since VCD removes those that are left out.
func (vm *VM) diskSection(rootMiB int64, rootPolicy *StoragePolicy, added []*types.DiskSettings) *types.DiskSection {
	root := vm.rootDisk()
	if root < 0 {
		return nil
	}
	section := &types.DiskSection{}
	for i, settings := range vm.disks() {
		disk := *settings
		// These repeat the size in bytes, and would contradict the new one.
		disk.VirtualQuantity, disk.VirtualQuantityUnit = nil, ""
		// A storage policy that limits IOPS refuses an explicit zero.
		if disk.IopsAllocation != nil && disk.IopsAllocation.Reservation == 0 {
			disk.IopsAllocation = nil
		}
		if i == root {
			disk.SizeMb = rootMiB
			if vm.rootPinnedAwayFrom(rootPolicy) {
				disk.StorageProfile, disk.OverrideVmDefault = &types.Reference{HREF: rootPolicy.href}, rootPolicy.ID != vm.StoragePolicyID
				// The new policy may allow other IOPS than the old one gave.
				disk.IopsAllocation = nil
			}
		}
		section.DiskSettings = append(section.DiskSettings, &disk)
	}
	for _, disk := range added {
		// VMware's SDK insists on a policy, even for a disk that follows the VM's.
		disk.StorageProfile = cmp.Or(disk.StorageProfile, section.DiskSettings[root].StorageProfile)
		// The VDC decides this, and the root disk shows how.
		disk.ThinProvisioned = cmp.Or(vm.disks()[root].ThinProvisioned, disk.ThinProvisioned)
	}
	section.DiskSettings = append(section.DiskSettings, added...)
	return section
}
