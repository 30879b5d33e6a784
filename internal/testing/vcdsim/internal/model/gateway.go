package model

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

// GatewayTime is the time of any change on an edge gateway, and of making or removing a network or an address
// allocation. It follows the log in vmware/cloud-provider-for-cloud-director#109.
const GatewayTime = 5 * time.Second

// refusalTime is how long a task runs that is to fail with a refusal which could have come at once. It is an assumption.
const refusalTime = 200 * time.Millisecond

// VDCGroup is a data center group, to which all VDCs of the org belong.
type VDCGroup struct{ Entity }

// Gateway is an NSX-T edge gateway, as far as networks need to know it. Package gateway holds its services.
type Gateway struct {
	Entity
	VDC *VDC
	// Group owns the gateway, if it is not nil.
	Group *VDCGroup
	// Changes counts the tasks that clients have started on the gateway, its services and its networks.
	Changes int
}

// OwnerRef refers to the VDC or the VDC group that owns the gateway.
func (g *Gateway) OwnerRef() xmldoc.Ref {
	if g.Group != nil {
		return g.Group.Ref()
	}
	return g.VDC.Ref()
}

// NewEntity returns an object of the JSON API. The kind is its word in a URN, and the collection is its route below
// /cloudapi/1.0.0.
func (w *World) NewEntity(kind, collection, name string) Entity {
	id := w.NewID()
	urn := "urn:vcloud:" + kind + ":" + id
	return Entity{ID: id, Name: name, Created: time.Now(), Self: xmldoc.Ref{URN: urn, Path: "/cloudapi/1.0.0/" + collection + "/" + urn}}
}

// AddGateway adds a gateway to the first VDC, or to the VDC group if the switches want one.
func (w *World) AddGateway(name string) *Gateway {
	g := &Gateway{Entity: w.NewEntity("gateway", "edgeGateways", name), VDC: w.VDCs[0]}
	if w.Switches.Gateway.OwnedByGroup {
		if w.Group == nil {
			w.Group = &VDCGroup{w.NewEntity("vdcGroup", "vdcGroups", GroupName)}
		}
		g.Group = w.Group
	}
	w.Gateways = append(w.Gateways, g)
	return g
}

// GatewayOf returns the gateway of this URN.
func (w *World) GatewayOf(urn string) (*Gateway, *refusal.Refusal) {
	if g := Find(w.Gateways, func(g *Gateway) bool { return g.Self.URN == urn }); g != nil {
		return g, nil
	}
	return nil, w.Missing("GATEWAY_VIEW", urn)
}

// Missing is the refusal for an object of the JSON API that does not exist. The preamble of VMware's OpenAPI
// description says 403, and many of its routes say 404.
func (w *World) Missing(operation, id string) *refusal.Refusal {
	if w.Switches.Gateway.MissingIs404 {
		return refusal.BadRequest("The resource %s was not found.", id).WithStatus(http.StatusNotFound, "RESOURCE_NOT_FOUND")
	}
	return refusal.Forbidden(operation, id)
}

// Change is a write of the JSON API that is carried out by a task.
type Change struct {
	Op Operation
	// Object is the task's owner. It is busy until the task ends.
	Object *Entity
	// Gateway, if it is not nil, is busy too.
	Gateway *Gateway
	// MayLockOnlyItself marks a write to a pool, a virtual service or a network, which leaves the gateway free under
	// the switch SeparateLocks.
	MayLockOnlyItself bool
	// Refused is what the state forbids about the request. Busy is reported first, since the running task may yet
	// change that state.
	Refused *refusal.Refusal
	// InUse refuses the deletion of something that is in use: at once, or by the task under the switch InUseFailsTask.
	InUse *refusal.Refusal
	// Begin runs when the task starts, Effect at its end, and Failed if it ends without success. Only Effect is required.
	Begin  func()
	Effect func(*Task) *refusal.Refusal
	Failed func()
}

// StartChange starts the task of a change, unless something that it locks is busy.
func (w *World) StartChange(by Caller, change Change) (*Task, *refusal.Refusal) {
	switches, locks := w.Switches.Gateway, w.locksOf(change)
	if change.Refused != nil && change.Refused.Violation {
		return nil, change.Refused
	}
	for _, lock := range locks {
		if busy := lock.RefuseIfLocked(); busy != nil {
			return w.refuseNowOrByTask(by, change, busy, switches.BusyFailsTask)
		}
	}
	if refused := cmp.Or(change.Refused, change.InUse); refused != nil {
		return w.refuseNowOrByTask(by, change, refused, refused == change.InUse && switches.InUseFailsTask)
	}

	t := &Task{Op: change.Op, Object: change.Object}
	w.beginTaskFor(by, t)
	for _, lock := range locks {
		lock.lock(t)
	}
	if change.Gateway != nil {
		change.Gateway.Changes++
	}
	if change.Begin != nil {
		change.Begin()
	}
	w.FinishAfter(w.Clock.TaskTime(t.Op.Duration), t, func() *refusal.Refusal {
		failure := t.injectedFailure(nil)
		if failure == nil && t.Object.Gone {
			failure = w.Missing(t.Op.Code, t.Object.Self.URN)
		}
		if failure == nil {
			failure = change.Effect(t)
		}
		if failure != nil && change.Failed != nil {
			change.Failed()
		}
		w.NetworkingChanged()
		return failure
	})
	return t, nil
}

// locksOf returns what a change makes busy. That the gateway's lock spans its services is reported in
// orange-cloudavenue/terraform-provider-cloudavenue#841.
func (w *World) locksOf(change Change) []*Entity {
	g, switches := change.Gateway, w.Switches.Gateway
	switch {
	case g == nil || change.MayLockOnlyItself && switches.SeparateLocks:
		return []*Entity{change.Object}
	case g.Group != nil && switches.GroupLock:
		return []*Entity{&g.Group.Entity, &g.Entity, change.Object}
	}
	return []*Entity{&g.Entity, change.Object}
}

func (w *World) refuseNowOrByTask(by Caller, change Change, refused *refusal.Refusal, byTask bool) (*Task, *refusal.Refusal) {
	if !byTask {
		return nil, refused
	}
	t := &Task{Op: change.Op, Object: change.Object, User: by.User, RequestID: by.RequestID}
	w.BeginTask(t)
	w.FinishAfter(w.Clock.TaskTime(refusalTime), t, func() *refusal.Refusal { return refused })
	return t, nil
}

func (e *Entity) lock(t *Task) { e.lockedBy = append(slices.DeleteFunc(e.lockedBy, (*Task).ended), t) }

// Locked reports whether a task of the JSON API makes the object busy.
func (e *Entity) Locked() bool { return e.RefuseIfLocked() != nil }

// RefuseIfLocked refuses a change of an object that is locked. It is worded as in
// orange-cloudavenue/terraform-provider-cloudavenue#841.
func (e *Entity) RefuseIfLocked() *refusal.Refusal {
	t := Find(e.lockedBy, func(t *Task) bool { return !t.ended() })
	if t == nil {
		return nil
	}
	return refusal.BadRequest("The entity %s (com.vmware.vcloud.entity.%s) is busy completing an operation %s. %[3]s(com.vmware.vcloud.entity.task:%s)",
		e.Name, strings.TrimPrefix(e.Self.URN, "urn:vcloud:"), t.Op.Code, t.id).WithStatus(http.StatusBadRequest, "BUSY_ENTITY")
}

// Occupy starts a task of somebody else's that makes an object busy until release is called. The caller holds the
// simulator's lock for both.
func (w *World) Occupy(e *Entity, op Operation, user *User) (release func()) {
	t := &Task{Op: op, Object: e, User: user}
	w.BeginTask(t)
	e.lock(t)
	return func() {
		if !t.ended() {
			w.finish(t, nil)
		}
	}
}

// NetworkingChanged tells the watchers that a gateway, one of its services or a network may have changed.
func (w *World) NetworkingChanged() {
	for _, watch := range w.NetworkingWatchers {
		watch()
	}
}
