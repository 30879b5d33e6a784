package model

import (
	"strconv"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/metadata"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/query"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

const firstHost = "esx-01.dc.example"

type VM struct {
	Entity
	Settings
	VApp     *VApp
	Template string
	Status   Status
	NICs     []NIC
	Hung     bool
	Broken   bool
	Host     string
	Boots    int
	// linked marks a fast-provisioned clone that has not been consolidated.
	linked bool
}

// NewVM makes an unfinished VM that is not yet part of the world.
func (w *World) NewVM(name string, app *VApp, initial Settings) *VM {
	id := w.NewID()
	return &VM{VApp: app, Settings: initial, Status: Unresolved, Host: firstHost, Entity: Entity{
		ID: id, Name: name, Created: time.Now(), Metadata: metadata.Map{},
		Self: xmldoc.Ref{Kind: "vm", Path: "/api/vApp/vm-" + id, URN: "urn:vcloud:vm:" + id},
	}}
}

// VMByID returns the VM of this UUID, if the user can see it.
func (w *World) VMByID(user *User, id string) (*VM, *refusal.Refusal) {
	v := w.VMs[id]
	if v == nil || !user.Sees(v.VApp.Owner) {
		return nil, refusal.Forbidden("VAPP_VM_VIEW", id)
	}
	return v, nil
}

func (w *World) AddVM(v *VM) {
	w.VMs[v.ID] = v
	v.VApp.VMs = append(v.VApp.VMs, v)
}

func (w *World) RemoveVM(v *VM) {
	if v.Gone {
		return
	}
	v.Gone = true
	delete(w.VMs, v.ID)
	v.VApp.VMs = Without(v.VApp.VMs, v)
	markAddresses(v.NICs, false)
	w.releaseNamedDisks(v)
	w.indexVM(v)
}

func (v *VM) IsOn() bool { return v.Status == PoweredOn }

func (w *World) RefuseVMName(app *VApp, name string) *refusal.Refusal {
	if !w.Switches.AllowDuplicateVMNames && Find(app.VMs, func(v *VM) bool { return v.Name == name }) != nil {
		return refusal.DuplicateName(name)
	}
	return nil
}

// VMChanged brings up to date all that follows from the state of a VM.
func (w *World) VMChanged(v *VM) {
	w.vAppChanged(v.VApp)
	w.indexVM(v)
}

func (w *World) indexVM(v *VM) {
	var listed *query.Row
	if !v.Gone && (v.Status != Unresolved || w.Switches.ListUnfinishedVMs) {
		listed = v.row()
	}
	w.Tables[VMQuery].Put(v.ID, listed)
	w.Tables[AdminVMQuery].Put(v.ID, listed)
}

// refuseIfVMBusy allows one task per VM, and none while its vApp is being made,
// stopped or deleted.
func (w *World) refuseIfVMBusy(v *VM) *refusal.Refusal {
	if no := v.RefuseIfBusy(AnyOperation); no != nil {
		return no
	}
	return v.VApp.RefuseIfBusy(func(op Operation) bool {
		return op == opCompose || op == opUndeploy || op == opDeleteVApp ||
			(op == OpRecompose && w.Switches.BusyDuringRecompose)
	})
}

// startOnVM runs a task on a VM that is not busy and passes the checks. A
// broken VM can only be deleted.
func (w *World) startOnVM(by Caller, v *VM, op Operation, effect func() *refusal.Refusal, checks ...*refusal.Refusal) (*Task, *refusal.Refusal) {
	if no := w.refuseIfVMBusy(v); no != nil {
		return nil, no
	}
	for _, no := range checks {
		if no != nil {
			return nil, no
		}
	}
	if v.Status == FailedCreation && op != opDeleteVM {
		return nil, refusal.BadRequest(`The requested operation could not be executed since VM "%s" is in state %s.`, v.Name, v.Status)
	}
	return w.Run(by, &Task{Op: op, VApp: v.VApp, VM: v}, effect)
}

// DeleteVM works while the VM's siblings run (vmware-archive/pyvcloud#212).
func (w *World) DeleteVM(by Caller, v *VM) (*Task, *refusal.Refusal) {
	return w.startOnVM(by, v, opDeleteVM, func() *refusal.Refusal {
		w.RemoveVM(v)
		return nil
	}, refusal.Unless(!v.Deployed, stillDeployed("VM", v.Name)))
}

func (v *VM) row() *query.Row {
	fields := map[string]string{
		"name": v.Name, "container": v.VApp.Ref().Path, "containerName": v.VApp.Name,
		"vdc": v.VApp.VDC.Ref().Path, "vdcName": v.VApp.VDC.Name, "ownerName": v.VApp.Owner.Name,
		"status": v.Status.String(), "isDeployed": strconv.FormatBool(v.Deployed), "isBusy": strconv.FormatBool(v.isBusy()),
		"isVAppTemplate": "false", "isDeleted": "false", "isExpired": strconv.FormatBool(v.VApp.expired), "autoDeleteDate": xmldoc.Timestamp(v.VApp.StorageEnds), "isAutoNature": "false",
		"numberOfCpus": strconv.Itoa(v.CPUs), "memoryMB": strconv.FormatInt(v.MemoryMiB, 10),
		"storageProfileName": v.Policy.Name, "dateCreated": xmldoc.Timestamp(v.Created),
		"autoUndeployDate": xmldoc.Timestamp(v.VApp.Expires), "vmToolsStatus": "toolsNotRunning", "hostName": v.Host, "guestOs": ImageOf(v.Template).osName,
	}
	if v.Placement != nil {
		fields["vmPlacementPolicyId"] = v.Placement.ID
	}
	if v.IsOn() && !v.Hung {
		// The attribute is in the VCD 9.1 schema; the values are vSphere's VirtualMachineToolsStatus.
		fields["vmToolsStatus"] = "toolsOk"
	}
	if primary, ok := v.PrimaryNIC(); ok {
		fields["networkName"], fields["ipAddress"] = primary.Network.Name, primary.ReportedIP(v.Status)
	}
	return &query.Row{Ref: v.Ref(), OwnerID: v.VApp.Owner.ID, Metadata: v.Metadata, Fields: fields}
}

func (w *World) MergeVMMetadata(by Caller, v *VM, update metadata.Update) (*Task, *refusal.Refusal) {
	next, no := v.Metadata.Merged(update, v.ID)
	return w.startOnVM(by, v, opMetadata, func() *refusal.Refusal {
		v.Metadata = next
		return nil
	}, no)
}

func (w *World) Consolidate(by Caller, v *VM) (*Task, *refusal.Refusal) {
	return w.startOnVM(by, v, opConsolidate, func() *refusal.Refusal {
		v.linked = false
		return nil
	})
}
