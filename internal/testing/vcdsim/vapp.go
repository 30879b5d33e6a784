package vcdsim

import (
	"slices"
	"strconv"
	"time"
)

type vApp struct {
	entity
	vdc      *vdc
	owner    *user
	vms      []*vm
	networks []*network
	// fences holds the mode of each network that is not bridged.
	fences map[*network]string
	lease  lease
	// expires is when the runtime lease ends; zero while none is running.
	expires time.Time
	// storageEnds is the same for the storage lease, at whose end the vApp is expired.
	storageEnds time.Time
	expired     bool
	// broken marks a vApp whose creation failed.
	broken bool
}

// newVApp makes a vApp that is not yet part of the world.
func (s *Simulator) newVApp(name string, in *vdc, owner *user) *vApp {
	id := s.newID()
	return &vApp{vdc: in, owner: owner, entity: entity{
		id: id, name: name, created: time.Now(), metadata: metadata{},
		self: ref{kind: "vApp", path: "/api/vApp/vapp-" + id, urn: "urn:vcloud:vapp:" + id},
	}}
}

func (s *Simulator) vAppNamed(name string, in *vdc) *vApp {
	for _, app := range s.vApps {
		if app.vdc == in && app.name == name {
			return app
		}
	}
	return nil
}

func (s *Simulator) removeVApp(app *vApp) {
	for _, v := range app.vms {
		s.removeVM(v)
	}
	app.gone = true
	delete(s.vApps, app.id)
}

func composing(op operation) bool { return op == opCompose || op == opRecompose }

// status is UNRESOLVED during a recompose (VCD API reference,
// POST-RecomposeVApp), and otherwise sums up the VMs.
func (a *vApp) status() status {
	switch {
	case a.broken:
		return failedCreation
	case a.blocker(composing) != nil:
		return unresolved
	case len(a.vms) == 0:
		return resolved
	case !slices.ContainsFunc(a.vms, (*vm).isOn):
		return poweredOff
	case slices.ContainsFunc(a.vms, func(v *vm) bool { return !v.isOn() }):
		return mixed
	}
	return poweredOn
}

// vAppChanged brings up to date all that follows from the state of a vApp and
// its VMs.
func (s *Simulator) vAppChanged(app *vApp) {
	if app.gone {
		app.expires = time.Time{}
		s.tables[vAppQuery].put(app.id, nil)
		return
	}
	app.deployed = (app.deployed && s.config.Switches.VAppStaysDeployed) ||
		slices.ContainsFunc(app.vms, func(v *vm) bool { return v.deployed })
	s.runLease(app)
	s.runStorageLease(app)
	s.tables[vAppQuery].put(app.id, app.row())
}

func (s *Simulator) vAppAndVMsChanged(app *vApp) {
	s.vAppChanged(app)
	for _, v := range app.vms {
		s.indexVM(v)
	}
}

// startOnVApp runs a task on a vApp that has none.
func (s *Simulator) startOnVApp(c *call, app *vApp, op operation, effect func() *refusal) (reply, *refusal) {
	if no := app.refuseIfBusy(anyOperation); no != nil {
		return reply{}, no
	}
	return s.run(c, &task{op: op, vApp: app}, effect)
}

func refuseIfAnyBusy(vms []*vm, match func(operation) bool) *refusal {
	for _, v := range vms {
		if no := v.refuseIfBusy(match); no != nil {
			return no
		}
	}
	return nil
}

func (a *vApp) refuseUnlessIdle() *refusal {
	if no := a.refuseIfBusy(anyOperation); no != nil {
		return no
	}
	return refuseIfAnyBusy(a.vms, anyOperation)
}

// deleteVApp takes the vApp's VMs with it.
func (s *Simulator) deleteVApp(c *call, app *vApp) (reply, *refusal) {
	if no := app.refuseUnlessIdle(); no != nil {
		return reply{}, no
	}
	if app.deployed {
		return reply{}, stillDeployed("vApp", app.name)
	}
	return s.startOnVApp(c, app, opDeleteVApp, func() *refusal {
		s.removeVApp(app)
		return nil
	})
}

func (s *Simulator) getVApp(c *call, app *vApp) (reply, *refusal) {
	return c.ok("vApp", s.vAppElement(c, app))
}

func (s *Simulator) vAppElement(c *call, app *vApp) *element {
	self, children := app.ref(), el("Children")
	for _, v := range app.vms {
		if v.status != unresolved || !s.config.Switches.HideUnfinishedVMs {
			children.add(s.vmElement(c, v))
		}
	}
	return c.resource("VApp", self).with(
		"status", strconv.Itoa(int(app.status())), "deployed", strconv.FormatBool(app.deployed), "ovfDescriptorUploaded", "true",
	).add(
		c.link("up", app.vdc.ref()),
		c.link("recompose", self.below("/action/recomposeVApp", "recomposeVAppParams")),
		c.link("down", self.below("/metadata", "metadata")),
		leaf("Description", app.description),
		c.tasksOf(&app.entity),
		c.leaseSection(app),
		c.networkConfigSection(app),
		leaf("DateCreated", timestamp(app.created)),
		el("Owner", "type", mediaType("owner")).add(c.resource("User", app.owner.ref())),
		leaf("InMaintenanceMode", false),
		children.unlessEmpty(),
	)
}

func (a *vApp) row() *row {
	return &row{ref: a.ref(), owner: a.owner, metadata: a.metadata, fields: map[string]string{
		"name": a.name, "vdc": a.vdc.ref().path, "vdcName": a.vdc.name, "ownerName": a.owner.name,
		"status": a.status().String(), "creationDate": timestamp(a.created),
		"isDeployed": strconv.FormatBool(a.deployed), "isBusy": strconv.FormatBool(a.isBusy()),
		"isEnabled": "true", "isExpired": strconv.FormatBool(a.expired), "isAutoNature": "false",
	}}
}
