package model

import (
	"cmp"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/request"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

// A VM has four SCSI buses of 16 units; unit 7 is the controller's own.
const (
	scsiBuses      = 4
	scsiUnits      = 16
	controllerUnit = 7
)

// Disk is a disk as a VM sees it.
type Disk struct {
	Bus, Unit int
	SizeMiB   int64
	// Policy is nil unless it overrides the VM's.
	Policy *StoragePolicy
	// Named is nil for the VM's own disks.
	Named *NamedDisk
}

// ID returns vSphere's device key of the disk.
func (d Disk) ID() int { return 2000 + d.Bus*scsiUnits + d.Unit }

func indexOfDisk(disks []Disk, d Disk) int {
	return slices.IndexFunc(disks, func(other Disk) bool { return other.ID() == d.ID() })
}

// fits reports whether d's place exists and is free.
func (d Disk) fits(disks []Disk) bool {
	return d.Bus >= 0 && d.Bus < scsiBuses && d.Unit >= 0 && d.Unit < scsiUnits && d.Unit != controllerUnit && indexOfDisk(disks, d) < 0
}

// applyDisks replaces the list of disks: a new entry adds a disk and a missing
// one removes it (AddInternalDisk and DeleteInternalDisk in go-vcloud-director).
func (w *World) applyDisks(next *Settings, wanted []request.DiskSettings) *refusal.Refusal {
	var disks []Disk
	for _, entry := range wanted {
		d, refused := w.diskFor(entry, next.Policy)
		if refused != nil {
			return refused
		}
		if !d.fits(disks) || d.SizeMiB < 1 {
			return refusal.BadRequest("Invalid disk of %d MB at bus %d, unit %d.", d.SizeMiB, d.Bus, d.Unit)
		}
		if i := indexOfDisk(next.Disks, d); i >= 0 {
			d.Named = next.Disks[i].Named
		}
		disks = append(disks, d)
	}
	next.Disks = sortedDisks(disks)
	return nil
}

func (w *World) diskFor(entry request.DiskSettings, vmPolicy *StoragePolicy) (Disk, *refusal.Refusal) {
	d := Disk{Bus: entry.Bus, Unit: entry.Unit, SizeMiB: entry.SizeMiB}
	if entry.Override {
		var refused *refusal.Refusal
		if d.Policy, refused = w.storagePolicyFor(entry.Policy, nil); refused != nil {
			return d, refused
		}
	}
	policy := cmp.Or(d.Policy, vmPolicy)
	if iops := cmp.Or(entry.IOPS, entry.Reservation); iops != nil && *iops == 0 && policy.IOPS > 0 {
		return d, refusal.BadRequest(`The requested IOPS 0 is not valid for storage policy "%s", which has IOPS limiting enabled.`, policy.Name)
	}
	return d, nil
}

func sortedDisks(disks []Disk) []Disk {
	slices.SortFunc(disks, func(a, b Disk) int { return cmp.Compare(a.ID(), b.ID()) })
	return disks
}

// refuseDisks refuses a change that removes the root disk or a named disk, or that shrinks a disk. The VCD 9.1 schema
// forbids shrinking only at instantiation (InstantiateVmHardwareCustomizationParamsType). A client must therefore not
// count on being refused, and it is a violation to ask.
func (v *VM) refuseDisks(next []Disk) *refusal.Refusal {
	for position, current := range v.Disks {
		root := position == 0
		switch i := indexOfDisk(next, current); {
		case i < 0 && root:
			return refusal.Invalid("The DiskSection omits the root disk, which VCD would delete.")
		case i < 0 && current.Named != nil:
			return refusal.BadRequest(`The named disk "%s" can only be removed by detaching it.`, current.Named.Name)
		case i < 0:
		case next[i].SizeMiB < current.SizeMiB:
			return refusal.Invalid("The size of disk %d cannot be reduced from %d MB to %d MB.", current.ID(), current.SizeMiB, next[i].SizeMiB)
		case next[i].SizeMiB > current.SizeMiB && root && v.linked:
			return refusal.BadRequest(`The disk size of VM "%s" cannot be modified while it is fast provisioned. Consolidate the VM first.`, v.Name)
		}
	}
	return nil
}

const namedDiskMiB = 1024

// NamedDisk is a disk that exists apart from any VM, as a CSI volume does.
type NamedDisk struct {
	ID, Name string
	VM       *VM
}

func (d *NamedDisk) Ref() xmldoc.Ref {
	return xmldoc.Ref{Kind: "disk", Path: "/api/disk/" + d.ID, Name: d.Name, URN: "urn:vcloud:disk:" + d.ID}
}

func (d *NamedDisk) refuseIfAttached() *refusal.Refusal {
	return refusal.Unless(d.VM == nil, refusal.BadRequest(`The disk "%s" is already attached to a VM.`, d.Name))
}

// Attach puts the disk into the VM's first free slot. It leaves bus 0 to the VM's own disks.
func (d *NamedDisk) Attach(v *VM) *refusal.Refusal {
	if refused := d.refuseIfAttached(); refused != nil {
		return refused
	}
	for slot := scsiUnits; slot < scsiBuses*scsiUnits; slot++ {
		if place := (Disk{Bus: slot / scsiUnits, Unit: slot % scsiUnits, SizeMiB: namedDiskMiB, Named: d}); place.fits(v.Disks) {
			d.VM, v.Disks = v, sortedDisks(append(v.Disks, place))
			return nil
		}
	}
	return refusal.BadRequest(`The VM "%s" has no free slot for a disk.`, v.Name)
}

// Detach takes the disk out of the VM that it is attached to.
func (d *NamedDisk) Detach() {
	d.VM.Disks = slices.DeleteFunc(d.VM.Disks, func(place Disk) bool { return place.Named == d })
	d.VM = nil
}

// WithNamedDisksOf replaces the named disks in a list by those that the VM has now. They may have changed during a
// reconfigure, because a test attaches and detaches disks without waiting for tasks.
func WithNamedDisksOf(v *VM, disks []Disk) []Disk {
	disks = slices.DeleteFunc(disks, func(d Disk) bool { return d.Named != nil })
	for _, d := range v.Disks {
		if d.Named != nil {
			disks = append(disks, d)
		}
	}
	return sortedDisks(disks)
}

// releaseNamedDisks destroys the named disks of a VM that is being deleted, or only detaches them if a switch says so.
func (w *World) releaseNamedDisks(v *VM) {
	for _, d := range w.NamedDisks {
		if d.VM != v {
			continue
		}
		d.Detach()
		if !w.Switches.DeleteSparesNamedDisks {
			w.NamedDisks = Without(w.NamedDisks, d)
		}
	}
}

func (w *World) diskInBody(params request.AttachOrDetach) (*NamedDisk, *refusal.Refusal) {
	id := params.Disk.ID()
	d := Find(w.NamedDisks, func(d *NamedDisk) bool { return d.ID == id })
	return d, refusal.Unless(d != nil, refusal.Forbidden("DISK_VIEW", params.Disk.HREF))
}

// AttachDisk attaches a named disk to a VM.
func (w *World) AttachDisk(by Caller, v *VM, params request.AttachOrDetach) (*Task, *refusal.Refusal) {
	d, refused := w.diskInBody(params)
	if refused != nil {
		return nil, refused
	}
	return w.startOnVM(by, v, opAttachDisk, func() *refusal.Refusal { return d.Attach(v) }, d.refuseIfAttached())
}

// DetachDisk detaches a named disk from a VM.
func (w *World) DetachDisk(by Caller, v *VM, params request.AttachOrDetach) (*Task, *refusal.Refusal) {
	d, refused := w.diskInBody(params)
	if refused != nil {
		return nil, refused
	}
	return w.startOnVM(by, v, opDetachDisk, func() *refusal.Refusal {
		if d.VM == v {
			d.Detach()
		}
		return nil
	}, refusal.Unless(d.VM == v, refusal.BadRequest(`The disk "%s" is not attached to VM "%s".`, d.Name, v.Name)))
}
