package spi

import (
	"cmp"
	"slices"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
)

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
