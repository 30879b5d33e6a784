package vcdsim

import (
	"strconv"
	"time"
)

const firstHost = "esx-01.dc.example"

type vm struct {
	entity
	settings
	vApp     *vApp
	template string
	status   status
	nics     []nic
	hung     bool
	broken   bool
	host     string
	boots    int
	// linked marks a fast-provisioned clone that has not been consolidated.
	linked bool
}

// newVM makes an unfinished VM that is not yet part of the world.
func (s *Simulator) newVM(name string, app *vApp, initial settings) *vm {
	id := s.newID()
	return &vm{vApp: app, settings: initial, status: unresolved, host: firstHost, entity: entity{
		id: id, name: name, created: time.Now(), metadata: metadata{},
		self: ref{kind: "vm", path: "/api/vApp/vm-" + id, urn: "urn:vcloud:vm:" + id},
	}}
}

func (s *Simulator) addVM(v *vm) {
	s.vms[v.id] = v
	v.vApp.vms = append(v.vApp.vms, v)
}

func (s *Simulator) removeVM(v *vm) {
	if v.gone {
		return
	}
	v.gone = true
	delete(s.vms, v.id)
	v.vApp.vms = without(v.vApp.vms, v)
	markAddresses(v.nics, false)
	s.releaseNamedDisks(v)
	s.indexVM(v)
}

func (v *vm) isOn() bool { return v.status == poweredOn }

func (s *Simulator) refuseVMName(app *vApp, name string) *refusal {
	if !s.config.Switches.AllowDuplicateVMNames && find(app.vms, func(v *vm) bool { return v.name == name }) != nil {
		return duplicateName(name)
	}
	return nil
}

// vmChanged brings up to date all that follows from the state of a VM.
func (s *Simulator) vmChanged(v *vm) {
	s.vAppChanged(v.vApp)
	s.indexVM(v)
}

func (s *Simulator) indexVM(v *vm) {
	var listed *row
	if !v.gone && (v.status != unresolved || s.config.Switches.ListUnfinishedVMs) {
		listed = v.row()
	}
	s.tables[vmQuery].put(v.id, listed)
	s.tables[adminVMQuery].put(v.id, listed)
}

// refuseIfVMBusy allows one task per VM, and none while its vApp is being made,
// stopped or deleted.
func (s *Simulator) refuseIfVMBusy(v *vm) *refusal {
	if no := v.refuseIfBusy(anyOperation); no != nil {
		return no
	}
	return v.vApp.refuseIfBusy(func(op operation) bool {
		return op == opCompose || op == opUndeploy || op == opDeleteVApp ||
			(op == opRecompose && s.config.Switches.BusyDuringRecompose)
	})
}

// startOnVM runs a task on a VM that is not busy and passes the checks. A
// broken VM can only be deleted.
func (s *Simulator) startOnVM(c *call, v *vm, op operation, effect func() *refusal, checks ...*refusal) (reply, *refusal) {
	if no := s.refuseIfVMBusy(v); no != nil {
		return reply{}, no
	}
	for _, no := range checks {
		if no != nil {
			return reply{}, no
		}
	}
	if v.status == failedCreation && op != opDeleteVM {
		return reply{}, badRequest(`The requested operation could not be executed since VM "%s" is in state %s.`, v.name, v.status)
	}
	return s.run(c, &task{op: op, vApp: v.vApp, vm: v}, effect)
}

// require returns no unless the condition holds.
func require(condition bool, no *refusal) *refusal {
	if condition {
		return nil
	}
	return no
}

// deleteVM works while the VM's siblings run (vmware-archive/pyvcloud#212).
func (s *Simulator) deleteVM(c *call, v *vm) (reply, *refusal) {
	return s.startOnVM(c, v, opDeleteVM, func() *refusal {
		s.removeVM(v)
		return nil
	}, require(!v.deployed, stillDeployed("VM", v.name)))
}

func (s *Simulator) getVM(c *call, v *vm) (reply, *refusal) {
	return c.ok("vm", s.vmElement(c, v))
}

func (s *Simulator) vmElement(c *call, v *vm) *element {
	self := v.ref()
	return c.resource("Vm", self).with(
		"status", strconv.Itoa(int(v.status)), "deployed", strconv.FormatBool(v.deployed),
		"needsCustomization", strconv.FormatBool(v.customization && v.boots == 0),
	).add(
		c.link("down", self.below("/metadata", "metadata")),
		c.link("disk:attach", self.below("/disk/action/attach", "diskAttachOrDetachParams")),
		c.link("disk:detach", self.below("/disk/action/detach", "diskAttachOrDetachParams")),
		c.link("reconfigureVm", self.below("/action/reconfigureVm", "vm")),
		// The link to the vApp has no name (recordings of astratto/vcloud-rest).
		c.link("up", v.vApp.ref().below("", "vApp")),
		leaf("Description", v.description),
		c.tasksOf(&v.entity),
		c.hardwareSection(v, s.reportedExtraConfig(v)),
		c.specSection(v),
		c.connectionSection(v),
		c.customizationSection(v),
		productSection(v),
		leaf("DateCreated", timestamp(v.created)),
		c.resource("StorageProfile", v.policy.ref(v.vApp.vdc)),
		s.computePolicy(c, v),
	)
}

func (c *call) customizationSection(v *vm) *element {
	self := v.ref().below("/guestCustomizationSection/", "guestCustomizationSection")
	return c.section("GuestCustomizationSection", self, "Specifies Guest OS Customization Settings").add(
		leaf("Enabled", v.customization),
		leaf("ChangeSid", false),
		leaf("VirtualMachineId", v.id),
		leaf("AdminPasswordEnabled", false),
		leaf("ComputerName", v.computerName),
	)
}

func (c *call) specSection(v *vm) *element {
	disks := el("DiskSection")
	for _, d := range v.disks {
		disks.add(c.diskSettings(v, d))
	}
	return el("VmSpecSection", "Modified", "false").add(
		leaf("ovf:Info", "The configuration parameters of the virtual machine"),
		leaf("OsType", imageOf(v.template).osType),
		c.firmware(v),
		leaf("NumCpus", v.cpus),
		leaf("NumCoresPerSocket", v.coresPerSocket),
		el("MemoryResourceMb").add(leaf("Configured", v.memoryMiB)),
		disks,
		el("HardwareVersion", "href", c.base+v.vApp.vdc.ref().path+"/hwv/"+hardwareVersion).holding(hardwareVersion),
		leaf("VirtualCpuType", "VM64"),
	)
}

func (v *vm) row() *row {
	fields := map[string]string{
		"name": v.name, "container": v.vApp.ref().path, "containerName": v.vApp.name,
		"vdc": v.vApp.vdc.ref().path, "vdcName": v.vApp.vdc.name, "ownerName": v.vApp.owner.name,
		"status": v.status.String(), "isDeployed": strconv.FormatBool(v.deployed), "isBusy": strconv.FormatBool(v.isBusy()),
		"isVAppTemplate": "false", "isDeleted": "false", "isExpired": strconv.FormatBool(v.vApp.expired), "autoDeleteDate": timestamp(v.vApp.storageEnds), "isAutoNature": "false",
		"numberOfCpus": strconv.Itoa(v.cpus), "memoryMB": strconv.FormatInt(v.memoryMiB, 10),
		"storageProfileName": v.policy.name, "dateCreated": timestamp(v.created),
		"autoUndeployDate": timestamp(v.vApp.expires), "vmToolsStatus": "toolsNotRunning", "hostName": v.host, "guestOs": imageOf(v.template).osName,
	}
	if v.placement != nil {
		fields["vmPlacementPolicyId"] = v.placement.id
	}
	if v.isOn() && !v.hung {
		// The attribute is in the VCD 9.1 schema; the values are vSphere's VirtualMachineToolsStatus.
		fields["vmToolsStatus"] = "toolsOk"
	}
	if primary, ok := v.primaryNIC(); ok {
		fields["networkName"], fields["ipAddress"] = primary.network.Name, primary.reportedIP(v.status)
	}
	return &row{ref: v.ref(), owner: v.vApp.owner, metadata: v.metadata, fields: fields}
}
