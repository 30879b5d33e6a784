package model

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/metadata"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/query"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

type VApp struct {
	Entity
	VDC      *VDC
	Owner    *User
	VMs      []*VM
	Networks []*Network
	// Fences holds the mode of each network that is not bridged.
	Fences map[*Network]string
	Lease  lease
	// Expires is when the runtime lease ends; zero while none is running.
	Expires time.Time
	// StorageEnds is the same for the storage lease, at whose end the vApp is expired.
	StorageEnds time.Time
	expired     bool
	// broken marks a vApp whose creation failed.
	broken bool
}

// NewVApp makes a vApp that is not yet part of the world.
func (w *World) NewVApp(name string, in *VDC, owner *User) *VApp {
	id := w.NewID()
	return &VApp{VDC: in, Owner: owner, Entity: Entity{
		ID: id, Name: name, Created: time.Now(), Metadata: metadata.Map{},
		Self: xmldoc.Ref{Kind: "vApp", Path: "/api/vApp/vapp-" + id, URN: "urn:vcloud:vapp:" + id},
	}}
}

func (w *World) VAppNamed(name string, in *VDC) *VApp {
	for _, app := range w.VApps {
		if app.VDC == in && app.Name == name {
			return app
		}
	}
	return nil
}

func (w *World) removeVApp(app *VApp) {
	for _, v := range app.VMs {
		w.RemoveVM(v)
	}
	app.Gone = true
	delete(w.VApps, app.ID)
}

func composing(op Operation) bool { return op == opCompose || op == OpRecompose }

// Status is UNRESOLVED during a recompose (VCD API reference,
// POST-RecomposeVApp), and otherwise sums up the VMs.
func (a *VApp) Status() Status {
	switch {
	case a.broken:
		return FailedCreation
	case a.blocker(composing) != nil:
		return Unresolved
	case len(a.VMs) == 0:
		return resolved
	case !slices.ContainsFunc(a.VMs, (*VM).IsOn):
		return PoweredOff
	case slices.ContainsFunc(a.VMs, func(v *VM) bool { return !v.IsOn() }):
		return mixed
	}
	return PoweredOn
}

// vAppChanged brings up to date all that follows from the state of a vApp and
// its VMs.
func (w *World) vAppChanged(app *VApp) {
	if app.Gone {
		app.Expires = time.Time{}
		w.Tables[vAppQuery].Put(app.ID, nil)
		return
	}
	app.Deployed = (app.Deployed && w.Switches.VAppStaysDeployed) ||
		slices.ContainsFunc(app.VMs, func(v *VM) bool { return v.Deployed })
	w.runLease(app)
	w.runStorageLease(app)
	w.Tables[vAppQuery].Put(app.ID, app.row())
}

func (w *World) vAppAndVMsChanged(app *VApp) {
	w.vAppChanged(app)
	for _, v := range app.VMs {
		w.indexVM(v)
	}
}

// startOnVApp runs a task on a vApp that has none.
func (w *World) startOnVApp(by Caller, app *VApp, op Operation, effect func() *refusal.Refusal) (*Task, *refusal.Refusal) {
	if no := app.RefuseIfBusy(AnyOperation); no != nil {
		return nil, no
	}
	return w.Run(by, &Task{Op: op, VApp: app}, effect)
}

func refuseIfAnyBusy(vms []*VM, match func(Operation) bool) *refusal.Refusal {
	for _, v := range vms {
		if no := v.RefuseIfBusy(match); no != nil {
			return no
		}
	}
	return nil
}

func (a *VApp) refuseUnlessIdle() *refusal.Refusal {
	if no := a.RefuseIfBusy(AnyOperation); no != nil {
		return no
	}
	return refuseIfAnyBusy(a.VMs, AnyOperation)
}

// DeleteVApp takes the vApp's VMs with it.
func (w *World) DeleteVApp(by Caller, app *VApp) (*Task, *refusal.Refusal) {
	if no := app.refuseUnlessIdle(); no != nil {
		return nil, no
	}
	if app.Deployed {
		return nil, stillDeployed("vApp", app.Name)
	}
	return w.startOnVApp(by, app, opDeleteVApp, func() *refusal.Refusal {
		w.removeVApp(app)
		return nil
	})
}

func (a *VApp) row() *query.Row {
	return &query.Row{Ref: a.Ref(), OwnerID: a.Owner.ID, Metadata: a.Metadata, Fields: map[string]string{
		"name": a.Name, "vdc": a.VDC.Ref().Path, "vdcName": a.VDC.Name, "ownerName": a.Owner.Name,
		"status": a.Status().String(), "creationDate": xmldoc.Timestamp(a.Created),
		"isDeployed": strconv.FormatBool(a.Deployed), "isBusy": strconv.FormatBool(a.isBusy()),
		"isEnabled": "true", "isExpired": strconv.FormatBool(a.expired), "isAutoNature": "false",
	}}
}

func (w *World) SortedVApps() []*VApp {
	return slices.SortedFunc(maps.Values(w.VApps), func(a, b *VApp) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
}

func (w *World) MergeVAppMetadata(by Caller, app *VApp, update metadata.Update) (*Task, *refusal.Refusal) {
	next, no := app.Metadata.Merged(update, app.ID)
	if no != nil {
		return nil, no
	}
	return w.startOnVApp(by, app, opMetadata, func() *refusal.Refusal {
		app.Metadata = next
		return nil
	})
}
