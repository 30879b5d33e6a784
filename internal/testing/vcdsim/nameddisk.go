package vcdsim

import (
	"errors"
	"fmt"
	"slices"
)

const namedDiskMiB = 1024

// namedDisk is a disk with a life of its own, as a CSI volume is.
type namedDisk struct {
	id, name string
	vm       *vm
}

func (d *namedDisk) ref() ref {
	return ref{kind: "disk", path: "/api/disk/" + d.id, name: d.name, urn: "urn:vcloud:disk:" + d.id}
}

// Disk is a named disk.
type Disk struct {
	Name string `json:"name"`
	// AttachedTo is the name of a VM, or empty.
	AttachedTo string `json:"attachedTo"`
}

// AddDisk makes a named disk of 1 GiB, unless there is one of that name.
func (s *Simulator) AddDisk(name string) {
	s.mu.Lock()
	defer s.unlock()
	if _, err := s.diskNamed(name); err != nil {
		s.disks = append(s.disks, &namedDisk{id: s.newID(), name: name})
	}
}

// Disks lists the named disks that still exist, oldest first.
func (s *Simulator) Disks() []Disk {
	s.mu.Lock()
	defer s.unlock()
	disks := make([]Disk, len(s.disks))
	for i, d := range s.disks {
		disks[i].Name = d.name
		if d.vm != nil {
			disks[i].AttachedTo = d.vm.name
		}
	}
	return disks
}

// AttachDisk attaches a named disk to a VM, at once.
func (s *Simulator) AttachDisk(diskName, vmName string) error {
	return s.withVM(vmName, func(v *vm) error { return s.attachNamed(diskName, v) })
}

// HotAddDisk is AttachDisk for a VM that must be running at that instant, as
// that of a pod is.
func (s *Simulator) HotAddDisk(diskName, vmName string) error {
	return s.withVM(vmName, func(v *vm) error {
		if !v.isOn() {
			return fmt.Errorf("the VM %q is %s", vmName, v.status)
		}
		return s.attachNamed(diskName, v)
	})
}

func (s *Simulator) attachNamed(diskName string, v *vm) error {
	d, err := s.diskNamed(diskName)
	if err != nil {
		return err
	}
	if no := d.attach(v); no != nil {
		return errors.New(no.message)
	}
	return nil
}

// DetachDisk detaches a named disk, at once.
func (s *Simulator) DetachDisk(name string) error {
	s.mu.Lock()
	defer s.unlock()
	d, err := s.diskNamed(name)
	if err != nil {
		return err
	}
	if d.vm == nil {
		return fmt.Errorf("the disk %q is not attached", name)
	}
	d.detach()
	return nil
}

func (s *Simulator) diskNamed(name string) (*namedDisk, error) {
	if d := find(s.disks, func(d *namedDisk) bool { return d.name == name }); d != nil {
		return d, nil
	}
	return nil, fmt.Errorf("no disk is named %q", name)
}

func (d *namedDisk) refuseIfAttached() *refusal {
	return require(d.vm == nil, badRequest(`The disk "%s" is already attached to a VM.`, d.name))
}

// attach leaves bus 0 to the VM's own disks.
func (d *namedDisk) attach(v *vm) *refusal {
	if no := d.refuseIfAttached(); no != nil {
		return no
	}
	for slot := scsiUnits; slot < scsiBuses*scsiUnits; slot++ {
		if place := (disk{bus: slot / scsiUnits, unit: slot % scsiUnits, sizeMiB: namedDiskMiB, named: d}); place.fits(v.disks) {
			d.vm, v.disks = v, sortedDisks(append(v.disks, place))
			return nil
		}
	}
	return badRequest(`The VM "%s" has no free slot for a disk.`, v.name)
}

func (d *namedDisk) detach() {
	d.vm.disks = slices.DeleteFunc(d.vm.disks, func(place disk) bool { return place.named == d })
	d.vm = nil
}

// withNamedDisksOf replaces the named disks in a list by those that the VM has
// now: AttachDisk and DetachDisk do not wait for a running reconfigure.
func withNamedDisksOf(v *vm, disks []disk) []disk {
	disks = slices.DeleteFunc(disks, func(d disk) bool { return d.named != nil })
	for _, d := range v.disks {
		if d.named != nil {
			disks = append(disks, d)
		}
	}
	return sortedDisks(disks)
}

// releaseNamedDisks deals with the named disks of a VM that is being deleted.
func (s *Simulator) releaseNamedDisks(v *vm) {
	for _, d := range s.disks {
		if d.vm != v {
			continue
		}
		d.detach()
		if !s.config.Switches.DeleteSparesNamedDisks {
			s.disks = without(s.disks, d)
		}
	}
}

func (s *Simulator) diskInBody(c *call) (*namedDisk, *refusal) {
	params, no := decode[struct{ Disk reference }](c)
	if no != nil {
		return nil, no
	}
	id := params.Disk.id()
	d := find(s.disks, func(d *namedDisk) bool { return d.id == id })
	return d, require(d != nil, forbidden("DISK_VIEW", params.Disk.HREF))
}

func (s *Simulator) attachDisk(c *call, v *vm) (reply, *refusal) {
	d, no := s.diskInBody(c)
	if no != nil {
		return reply{}, no
	}
	return s.startOnVM(c, v, opAttachDisk, func() *refusal { return d.attach(v) }, d.refuseIfAttached())
}

func (s *Simulator) detachDisk(c *call, v *vm) (reply, *refusal) {
	d, no := s.diskInBody(c)
	if no != nil {
		return reply{}, no
	}
	return s.startOnVM(c, v, opDetachDisk, func() *refusal {
		if d.vm == v {
			d.detach()
		}
		return nil
	}, require(d.vm == v, badRequest(`The disk "%s" is not attached to VM "%s".`, d.name, v.name)))
}
