package vcdsim

import (
	"cmp"
	"slices"
)

// A VM has four SCSI buses of 16 units; unit 7 is the controller's own.
const (
	scsiBuses      = 4
	scsiUnits      = 16
	controllerUnit = 7
)

// disk is a disk as a VM sees it.
type disk struct {
	bus, unit int
	sizeMiB   int64
	// policy is nil unless it overrides the VM's.
	policy *storagePolicy
	// named is nil for the VM's own disks.
	named *namedDisk
}

// id is vSphere's device key.
func (d disk) id() int { return 2000 + d.bus*scsiUnits + d.unit }

func indexOfDisk(disks []disk, d disk) int {
	return slices.IndexFunc(disks, func(other disk) bool { return other.id() == d.id() })
}

// fits reports whether d's place exists and is free.
func (d disk) fits(disks []disk) bool {
	return d.bus >= 0 && d.bus < scsiBuses && d.unit >= 0 && d.unit < scsiUnits && d.unit != controllerUnit && indexOfDisk(disks, d) < 0
}

type diskSettings struct {
	SizeMiB     int64      `xml:"SizeMb"`
	Unit        int        `xml:"UnitNumber"`
	Bus         int        `xml:"BusNumber"`
	Policy      *reference `xml:"StorageProfile"`
	Override    bool       `xml:"overrideVmDefault"`
	IOPS        *int       `xml:"iops"`
	Reservation *int       `xml:"IopsAllocation>Reservation"`
}

// applyDisks replaces the list of disks: a new entry adds a disk and a missing
// one removes it (AddInternalDisk and DeleteInternalDisk in go-vcloud-director).
func (s *Simulator) applyDisks(next *settings, wanted []diskSettings) *refusal {
	var disks []disk
	for _, entry := range wanted {
		d, no := s.diskFor(entry, next.policy)
		if no != nil {
			return no
		}
		if !d.fits(disks) || d.sizeMiB < 1 {
			return badRequest("Invalid disk of %d MB at bus %d, unit %d.", d.sizeMiB, d.bus, d.unit)
		}
		if i := indexOfDisk(next.disks, d); i >= 0 {
			d.named = next.disks[i].named
		}
		disks = append(disks, d)
	}
	next.disks = sortedDisks(disks)
	return nil
}

func (s *Simulator) diskFor(entry diskSettings, vmPolicy *storagePolicy) (disk, *refusal) {
	d := disk{bus: entry.Bus, unit: entry.Unit, sizeMiB: entry.SizeMiB}
	if entry.Override {
		var no *refusal
		if d.policy, no = s.policyAt(entry.Policy, nil); no != nil {
			return d, no
		}
	}
	policy := cmp.Or(d.policy, vmPolicy)
	if iops := cmp.Or(entry.IOPS, entry.Reservation); iops != nil && *iops == 0 && policy.iops > 0 {
		return d, badRequest(`The requested IOPS 0 is not valid for storage policy "%s", which has IOPS limiting enabled.`, policy.name)
	}
	return d, nil
}

func sortedDisks(disks []disk) []disk {
	slices.SortFunc(disks, func(a, b disk) int { return cmp.Compare(a.id(), b.id()) })
	return disks
}

// refuseDisks keeps disks from shrinking. The VCD 9.1 schema says so only of instantiation
// (InstantiateVmHardwareCustomizationParamsType), so a client must not count on the refusal,
// and to ask is a violation.
func (v *vm) refuseDisks(next []disk) *refusal {
	for position, current := range v.disks {
		root := position == 0
		switch i := indexOfDisk(next, current); {
		case i < 0 && root:
			return invalid("The DiskSection omits the root disk, which VCD would delete.")
		case i < 0 && current.named != nil:
			return badRequest(`The named disk "%s" can only be removed by detaching it.`, current.named.name)
		case i < 0:
		case next[i].sizeMiB < current.sizeMiB:
			return invalid("The size of disk %d cannot be reduced from %d MB to %d MB.", current.id(), current.sizeMiB, next[i].sizeMiB)
		case next[i].sizeMiB > current.sizeMiB && root && v.linked:
			return badRequest(`The disk size of VM "%s" cannot be modified while it is fast provisioned. Consolidate the VM first.`, v.name)
		}
	}
	return nil
}

func (c *call) diskSettings(v *vm, d disk) *element {
	policy := cmp.Or(d.policy, v.policy)
	e := el("DiskSettings").add(
		leaf("DiskId", d.id()),
		leaf("SizeMb", d.sizeMiB),
		leaf("UnitNumber", d.unit),
		leaf("BusNumber", d.bus),
		leaf("AdapterType", "5"),
		leaf("ThinProvisioned", true),
	)
	if d.named != nil {
		e.add(c.resource("Disk", d.named.ref()))
	}
	return e.add(c.resource("StorageProfile", policy.ref(v.vApp.vdc)), leaf("overrideVmDefault", d.policy != nil), leaf("iops", policy.iops))
}
