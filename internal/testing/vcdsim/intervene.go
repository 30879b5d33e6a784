package vcdsim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"
)

// ErrNoSuchVM says that no VM has the given name.
var ErrNoSuchVM = errors.New("no such VM")

// PowerOff stops a VM at once. It stays deployed, as after a guest's shutdown.
func (s *Simulator) PowerOff(name string) error {
	return s.withVM(name, func(v *vm) error {
		v.halt()
		return nil
	})
}

// PowerOn starts a VM at once, whatever the quota.
func (s *Simulator) PowerOn(name string) error {
	return s.withVM(name, func(v *vm) error {
		if v.status == unresolved || v.status == failedCreation {
			return fmt.Errorf("the VM %q is %s", name, v.status)
		}
		if !v.isOn() {
			v.boot()
		}
		return nil
	})
}

// Hang freezes the guest of a running VM until it is reset or powered off. VCD
// goes on reporting it as powered on.
func (s *Simulator) Hang(name string) error {
	return s.withVM(name, func(v *vm) error {
		if !v.isOn() {
			return fmt.Errorf("the VM %q is %s", name, v.status)
		}
		v.hung = true
		return nil
	})
}

// Break hangs the guest for good: now if it runs, and at every later boot.
func (s *Simulator) Break(name string) error {
	return s.withVM(name, func(v *vm) error {
		v.broken, v.hung = true, v.isOn()
		return nil
	})
}

// Suspend suspends a running VM at once.
func (s *Simulator) Suspend(name string) error {
	return s.withVM(name, func(v *vm) error {
		if !v.isOn() {
			return fmt.Errorf("the VM %q is %s", name, v.status)
		}
		v.status = suspended
		return nil
	})
}

// Rename renames a VM at once.
func (s *Simulator) Rename(name, newName string) error {
	return s.withVM(name, func(v *vm) error {
		v.name = newName
		return nil
	})
}

// Tag sets one metadata entry of a VM at once.
func (s *Simulator) Tag(name, key, value string) error {
	return s.withVM(name, func(v *vm) error {
		v.metadata = maps.Clone(v.metadata)
		v.metadata[key] = typedValue{Type: stringValue, Value: value}
		return nil
	})
}

// Migrate moves a VM to another ESXi host.
func (s *Simulator) Migrate(name, host string) error {
	return s.withVM(name, func(v *vm) error {
		v.host = host
		return nil
	})
}

// SetGuestInfo sets a key as the guest would, through VMware Tools.
func (s *Simulator) SetGuestInfo(name, key, value string) error {
	return s.withVM(name, func(v *vm) error {
		v.extraConfig["guestinfo."+key] = value
		return nil
	})
}

// Vanish deletes a VM at once, in any state. A task on it fails.
func (s *Simulator) Vanish(name string) error {
	return s.withVM(name, func(v *vm) error {
		s.removeVM(v)
		return nil
	})
}

// AddVM adds a VM as if User had made it by hand. It takes Name, VApp (made if
// absent; by default named after the VM), VDC, Description, Metadata,
// ExtraConfig, Status (by default POWERED_OFF), Deployed, Created, CPUs, MemoryMiB
// and the network and mode of NICs from spec.
// The rest is a template's.
func (s *Simulator) AddVM(spec VM) (VM, error) {
	s.mu.Lock()
	defer s.unlock()
	v, err := s.handMade(spec)
	if err != nil {
		return VM{}, err
	}
	s.vmChanged(v)
	return v.snapshot(), nil
}

// CopyVM copies a VM into a vApp of its VDC, which is made if absent. The copy
// is powered off and has a new ID, but the description and metadata of the
// original (VCD API Programming Guide, on object metadata).
func (s *Simulator) CopyVM(name, newName, vAppName string) (VM, error) {
	var copied VM
	err := s.withVM(name, func(original *vm) error {
		v, err := s.handMade(VM{Name: newName, VApp: vAppName, VDC: original.vApp.vdc.name, Description: original.description})
		if err != nil {
			return err
		}
		next := original.clone()
		next.disks = withNamedDisksOf(v, next.disks)
		v.settings, v.template, v.metadata = next, original.template, original.metadata
		s.vmChanged(v)
		copied = v.snapshot()
		return nil
	})
	return copied, err
}

// Occupy keeps the VM or, failing that, the vApp of this name busy with
// somebody else's task: a reconfigure or a recompose. The time is not divided
// by the speed.
func (s *Simulator) Occupy(name string, d time.Duration) error {
	s.mu.Lock()
	defer s.unlock()
	t := &task{op: opRecompose, user: s.users[AdminUser]}
	v, err := s.vmNamed(name)
	switch {
	case err == nil:
		t.op, t.vApp, t.vm = opUpdateVM, v.vApp, v
	case !errors.Is(err, ErrNoSuchVM):
		return err
	default:
		if t.vApp = find(s.sortedVApps(), func(app *vApp) bool { return app.name == name }); t.vApp == nil {
			return fmt.Errorf("no VM or vApp is named %q", name)
		}
	}
	s.open(t)
	s.finishAfter(d, t, func() *refusal { return nil })
	return nil
}

func (s *Simulator) withVM(name string, change func(*vm) error) error {
	s.mu.Lock()
	defer s.unlock()
	v, err := s.vmNamed(name)
	if err != nil {
		return err
	}
	defer s.vmChanged(v)
	return change(v)
}

// vmNamed also takes an ID, for the VMs that share a name.
func (s *Simulator) vmNamed(name string) (*vm, error) {
	var found *vm
	for _, v := range s.vms {
		if v.name != name && v.self.urn != name {
			continue
		}
		if found != nil {
			return nil, fmt.Errorf("several VMs are named %q: give the ID instead", name)
		}
		found = v
	}
	if found == nil {
		return nil, fmt.Errorf("%w: %s", ErrNoSuchVM, name)
	}
	return found, nil
}

func (s *Simulator) handMade(spec VM) (*vm, error) {
	if spec.Name == "" {
		return nil, errors.New("a VM needs a name")
	}
	state, err := vmStatus(spec.Status)
	if err != nil {
		return nil, err
	}
	app, err := s.handMadeVApp(cmp.Or(spec.VApp, spec.Name), cmp.Or(spec.VDC, VDC))
	if err != nil {
		return nil, err
	}
	if no := s.refuseVMName(app, spec.Name); no != nil {
		return nil, errors.New(no.message)
	}
	v := s.newVM(spec.Name, app, templateSettings(Template, s.policies[0]))
	v.description, v.status, v.deployed = spec.Description, state, spec.Deployed || state == suspended
	v.created = cmp.Or(spec.Created, v.created)
	v.cpus, v.memoryMiB = cmp.Or(spec.CPUs, v.cpus), cmp.Or(spec.MemoryMiB, v.memoryMiB)
	if err := s.plugByHand(v, spec.NICs); err != nil {
		return nil, err
	}
	maps.Copy(v.extraConfig, spec.ExtraConfig)
	for key, value := range spec.Metadata {
		v.metadata[key] = typedValue{Type: stringValue, Value: value}
	}
	if state == poweredOn {
		v.boot()
	}
	s.addVM(v)
	return v, nil
}

// plugByHand makes the first NIC the primary one.
func (s *Simulator) plugByHand(v *vm, wanted []NIC) error {
	var section connectionSection
	for i, n := range wanted {
		section.Connections = append(section.Connections, connection{Network: n.Network, Index: i, Connected: true, Mode: cmp.Or(n.Mode, modePool)})
	}
	nics, no := section.nics(s.networks)
	if no == nil {
		no = s.plug(v, nics)
	}
	if no != nil {
		return errors.New(no.message)
	}
	for _, n := range nics {
		v.vApp.networks = append(without(v.vApp.networks, n.network), n.network)
	}
	return nil
}

func (s *Simulator) handMadeVApp(name, vdcName string) (*vApp, error) {
	in := find(s.vdcs, func(v *vdc) bool { return v.name == vdcName })
	if in == nil {
		return nil, fmt.Errorf("no VDC is named %q", vdcName)
	}
	app := s.vAppNamed(name, in)
	if app == nil {
		app = s.newVApp(name, in, s.users[User])
		s.vApps[app.id] = app
	}
	return app, nil
}

func vmStatus(name string) (status, error) {
	for _, state := range []status{poweredOff, poweredOn, suspended, unresolved, failedCreation} {
		if name == "" || name == state.String() {
			return state, nil
		}
	}
	return 0, fmt.Errorf("%q is not a status of a VM", name)
}
