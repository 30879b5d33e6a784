// Package affinity simulates anti-affinity rules, which keep VMs on different hosts. It is the pattern for a kind
// of resource that the model need not know: its state and rules are in this file, and its routes in routes.go.
//
// The rules are those of vm_affinity_rule.go in go-vcloud-director, and of the vcd_vm_affinity_rule resource of
// vmware/terraform-provider-vcd. No source has the paths or the words of the refusals.
package affinity

import (
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/request"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

const antiAffinity = "Anti-Affinity"

var opUpdate = model.Operation{Name: "affinityRuleUpdate", Code: "AFFINITY_RULE_UPDATE", Duration: model.RecordTime}

// Rules holds the rules of all VDCs. The zero value is ready for use. The simulator's lock guards it.
type Rules struct {
	// all has the rule that was changed last at its end.
	all []*rule
}

type rule struct {
	model.Entity
	vdc                *model.VDC
	enabled, mandatory bool
	vms                []*model.VM
}

// ruleBody is the body of a request that makes or changes a rule.
type ruleBody struct {
	Name, Polarity         string
	IsEnabled, IsMandatory bool
	VMs                    []request.Reference `xml:"VmReferences>VmReference"`
}

// Snapshot is a copy of a rule, for tests to look at.
type Snapshot struct {
	Name      string `json:"name"`
	VDC       string `json:"vdc"`
	Mandatory bool   `json:"mandatory"`
	// VMs holds the names of the rule's VMs.
	VMs []string `json:"vms"`
}

// Snapshots returns copies of all rules.
func (rs *Rules) Snapshots() []Snapshot {
	snapshots := []Snapshot{}
	for _, r := range rs.all {
		snapshot := Snapshot{Name: r.Name, VDC: r.vdc.Name, Mandatory: r.mandatory}
		for _, v := range r.members() {
			snapshot.VMs = append(snapshot.VMs, v.Name)
		}
		snapshots = append(snapshots, snapshot)
	}
	return snapshots
}

// members returns the rule's VMs, without those that have been deleted.
func (r *rule) members() []*model.VM {
	return slices.DeleteFunc(slices.Clone(r.vms), func(v *model.VM) bool { return v.Gone })
}

func (rs *Rules) create(w *model.World, by model.Caller, in *model.VDC, body ruleBody) (*model.Task, *refusal.Refusal) {
	id := w.NewID()
	self := xmldoc.Ref{Kind: "vmaffinityrule", Path: "/api/vdc/vmAffinityRule/" + id, URN: "urn:vcloud:vmAffinityRule:" + id}
	return rs.update(w, by, &rule{Entity: model.Entity{ID: id, Self: self}, vdc: in}, body)
}

// update replaces the whole list of members. It checks them again when its task ends, since they may have changed by then.
func (rs *Rules) update(w *model.World, by model.Caller, r *rule, body ruleBody) (*model.Task, *refusal.Refusal) {
	if body.Polarity != antiAffinity || len(body.VMs) < 2 {
		return nil, refusal.Invalid("A rule needs two VMs at least, and only the polarity %s is simulated.", antiAffinity)
	}
	if _, refused := rs.findMembers(w, by.User, r, body.VMs); refused != nil {
		return nil, refused
	}
	return r.startTask(w, by, func() *refusal.Refusal {
		members, refused := rs.findMembers(w, by.User, r, body.VMs)
		if refused != nil {
			return refused
		}
		r.Name, r.enabled, r.mandatory, r.vms = body.Name, body.IsEnabled, body.IsMandatory, members
		rs.all = append(model.Without(rs.all, r), r)
		return nil
	})
}

// findMembers returns the VMs that a request lists, if they may all be in the rule.
func (rs *Rules) findMembers(w *model.World, user *model.User, r *rule, listed []request.Reference) ([]*model.VM, *refusal.Refusal) {
	var members []*model.VM
	for _, item := range listed {
		v, refused := w.VMByID(user, item.ID())
		switch {
		case refused != nil:
			return nil, refused
		case v.VApp.VDC != r.vdc || slices.Contains(members, v):
			return nil, refusal.Invalid(`The VM "%s" is listed twice, or is in another VDC.`, v.Name)
		case slices.ContainsFunc(rs.all, func(other *rule) bool { return other != r && slices.Contains(other.vms, v) }):
			return nil, refusal.BadRequest(`The VM "%s" is already part of an anti-affinity rule.`, v.Name)
		}
		members = append(members, v)
	}
	return members, nil
}

func (rs *Rules) delete(w *model.World, by model.Caller, r *rule) (*model.Task, *refusal.Refusal) {
	return r.startTask(w, by, func() *refusal.Refusal {
		rs.all = model.Without(rs.all, r)
		return nil
	})
}

func (r *rule) startTask(w *model.World, by model.Caller, effect func() *refusal.Refusal) (*model.Task, *refusal.Refusal) {
	if refused := r.RefuseIfBusy(model.AnyOperation); refused != nil {
		return nil, refused
	}
	return w.StartTask(by, &model.Task{Op: opUpdate, Object: &r.Entity}, effect)
}
