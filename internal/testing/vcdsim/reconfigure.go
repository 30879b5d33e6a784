package vcdsim

import "cmp"

// vmParams is the body of reconfigureVm. An omitted section stays as it is (VCD
// API Programming Guide, on updating multiple sections). An omitted description
// is cleared; that is inferred from UpdateVmSpecSection in go-vcloud-director,
// which takes one.
type vmParams struct {
	Name          string                `xml:"name,attr"`
	Description   string                `xml:"Description"`
	Hardware      *hardwareSection      `xml:"VirtualHardwareSection"`
	Spec          *specSection          `xml:"VmSpecSection"`
	Connections   *connectionSection    `xml:"NetworkConnectionSection"`
	Customization *customizationSection `xml:"GuestCustomizationSection"`
	Policy        *reference            `xml:"StorageProfile"`
	Compute       *computePolicies      `xml:"ComputePolicy"`
}

type specSection struct {
	Modified       bool    `xml:"Modified,attr"`
	Firmware       *string `xml:"Firmware"`
	CPUs           *int    `xml:"NumCpus"`
	CoresPerSocket *int    `xml:"NumCoresPerSocket"`
	MemoryMiB      *int64  `xml:"MemoryResourceMb>Configured"`
	DiskSection    *struct {
		Disks []diskSettings `xml:"DiskSettings"`
	} `xml:"DiskSection"`
}

func (s *Simulator) reconfigure(c *call, v *vm) (reply, *refusal) {
	params, no := decode[vmParams](c)
	if no != nil {
		return reply{}, no
	}
	if params.Compute == nil && s.config.Switches.ReconfigureResetsPolicies {
		params.Compute = new(computePolicies)
	}
	return s.update(c, v, params)
}

func (s *Simulator) putHardware(c *call, v *vm) (reply, *refusal) {
	section, no := decode[hardwareSection](c)
	if no != nil {
		return reply{}, no
	}
	return s.update(c, v, vmParams{Name: v.name, Description: v.description, Hardware: &section})
}

func (s *Simulator) update(c *call, v *vm, params vmParams) (reply, *refusal) {
	next, no := s.nextSettings(v, params)
	var nics []nic
	if no == nil && params.Connections != nil {
		nics, no = params.Connections.nics(v.vApp.networks)
	}
	if no == nil && params.Name != v.name {
		no = cmp.Or(require(params.Name != "", invalid("The VM needs a name.")), s.refuseVMName(v.vApp, params.Name))
	}
	return s.startOnVM(c, v, opUpdateVM, func() *refusal {
		no := s.refuseToStore(v, next)
		if no == nil && params.Connections != nil {
			no = s.plug(v, nics)
		}
		if no == nil {
			next.disks = withNamedDisksOf(v, next.disks)
			v.name, v.description, v.settings = params.Name, params.Description, next
		}
		return no
	}, no, c.refuseFirmware(v, params.Spec), s.unlessLate(s.refuseToStore(v, next)))
}

// nextSettings returns what a VM's settings will be after a request.
func (s *Simulator) nextSettings(v *vm, params vmParams) (settings, *refusal) {
	next := v.clone()
	var no *refusal
	if next.policy, no = s.policyAt(params.Policy, v.policy); no != nil {
		return next, no
	}
	if no = s.applyComputePolicies(&next, params.Compute, v.vApp.vdc); no != nil {
		return next, no
	}
	switch {
	case params.Spec != nil && params.Spec.Modified:
		// It wins over a VirtualHardwareSection (VCD 9.1 schema,
		// VmSpecSectionType), whose ExtraConfig is then lost.
		no = s.applySpec(&next, params.Spec)
	case params.Hardware != nil:
		no = s.applyHardware(&next, params.Hardware, len(v.nics))
	}
	return next, cmp.Or(no, next.customize(params.Customization), v.refuseSettings(next))
}

func (s *Simulator) applySpec(next *settings, spec *specSection) *refusal {
	next.firmware = valueOr(spec.Firmware, next.firmware)
	next.cpus = valueOr(spec.CPUs, next.cpus)
	next.coresPerSocket = valueOr(spec.CoresPerSocket, next.coresPerSocket)
	next.memoryMiB = valueOr(spec.MemoryMiB, next.memoryMiB)
	if spec.DiskSection == nil {
		return nil
	}
	return s.applyDisks(next, spec.DiskSection.Disks)
}
