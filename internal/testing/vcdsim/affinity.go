package vcdsim

import "slices"

const antiAffinity = "Anti-Affinity"

// affinityRule keeps VMs on different hosts. Its rules are those of
// vm_affinity_rule.go in go-vcloud-director and of the vcd_vm_affinity_rule
// resource of vmware/terraform-provider-vcd. Paths and wordings have no source.
type affinityRule struct {
	entity
	vdc                *vdc
	enabled, mandatory bool
	vms                []*vm
}

// AffinityRule is the truth about an anti-affinity rule.
type AffinityRule struct {
	Name      string `json:"name"`
	VDC       string `json:"vdc"`
	Mandatory bool   `json:"mandatory"`
	// VMs holds their names.
	VMs []string `json:"vms"`
}

// AffinityRules returns copies of all rules, oldest first.
func (s *Simulator) AffinityRules() []AffinityRule {
	s.mu.Lock()
	defer s.unlock()
	rules := []AffinityRule{}
	for _, r := range s.affinityRules {
		rule := AffinityRule{Name: r.name, VDC: r.vdc.name, Mandatory: r.mandatory}
		for _, v := range r.members() {
			rule.VMs = append(rule.VMs, v.name)
		}
		rules = append(rules, rule)
	}
	return rules
}

// members leaves out the VMs that have been deleted.
func (r *affinityRule) members() []*vm {
	return slices.DeleteFunc(slices.Clone(r.vms), func(v *vm) bool { return v.gone })
}

func (v *vdc) rulesRef(kind string) ref { return v.ref().below("/vmAffinityRules/", kind) }

func (s *Simulator) getAffinityRules(c *call) (reply, *refusal) {
	in, no := s.targetVDC(c)
	if no != nil {
		return reply{}, no
	}
	list := c.resource("VmAffinityRules", in.rulesRef("vmaffinityrules"))
	for _, r := range s.affinityRules {
		if r.vdc == in {
			list.add(c.affinityRule(r))
		}
	}
	return c.ok("vmaffinityrules", list)
}

func getAffinityRule(c *call, r *affinityRule) (reply, *refusal) {
	return c.ok("vmaffinityrule", c.affinityRule(r))
}

func (c *call) affinityRule(r *affinityRule) *element {
	members := el("VmReferences")
	for _, v := range r.members() {
		members.add(c.resource("VmReference", v.ref()))
	}
	return c.resource("VmAffinityRule", r.self).add(
		leaf("Name", r.name), leaf("IsEnabled", r.enabled), leaf("IsMandatory", r.mandatory), leaf("Polarity", antiAffinity), members)
}

func (s *Simulator) onAffinityRule(handle func(*call, *affinityRule) (reply, *refusal)) handler {
	return func(c *call) (reply, *refusal) {
		r := find(s.affinityRules, func(r *affinityRule) bool { return r.id == c.target })
		if r == nil {
			return reply{}, forbidden("VM_AFFINITY_RULE_VIEW", c.target)
		}
		return handle(c, r)
	}
}

func (s *Simulator) addAffinityRule(c *call) (reply, *refusal) {
	in, no := s.targetVDC(c)
	if no != nil {
		return reply{}, no
	}
	id := s.newID()
	return s.putAffinityRule(c, &affinityRule{vdc: in, entity: entity{
		id: id, self: ref{kind: "vmaffinityrule", path: "/api/vdc/vmAffinityRule/" + id, urn: "urn:vcloud:vmAffinityRule:" + id},
	}})
}

// putAffinityRule replaces the whole list of members.
func (s *Simulator) putAffinityRule(c *call, r *affinityRule) (reply, *refusal) {
	params, no := decode[struct {
		Name, Polarity         string
		IsEnabled, IsMandatory bool
		VMs                    []reference `xml:"VmReferences>VmReference"`
	}](c)
	if no != nil {
		return reply{}, no
	}
	if params.Polarity != antiAffinity || len(params.VMs) < 2 {
		return reply{}, invalid("A rule needs two VMs at least, and only the polarity %s is simulated.", antiAffinity)
	}
	if _, no := s.ruleMembers(c, r, params.VMs); no != nil {
		return reply{}, no
	}
	return s.startOnRule(c, r, func() *refusal {
		members, no := s.ruleMembers(c, r, params.VMs)
		if no == nil {
			r.name, r.enabled, r.mandatory, r.vms = params.Name, params.IsEnabled, params.IsMandatory, members
			s.affinityRules = append(without(s.affinityRules, r), r)
		}
		return no
	})
}

func (s *Simulator) ruleMembers(c *call, r *affinityRule, wanted []reference) (members []*vm, _ *refusal) {
	for _, item := range wanted {
		v := s.vms[item.id()]
		switch {
		case v == nil || !c.session.user.sees(v.vApp.owner):
			return nil, forbidden("VAPP_VM_VIEW", item.id())
		case v.vApp.vdc != r.vdc || slices.Contains(members, v):
			return nil, invalid(`The VM "%s" is listed twice, or is in another VDC.`, v.name)
		case find(s.affinityRules, func(other *affinityRule) bool { return other != r && slices.Contains(other.vms, v) }) != nil:
			return nil, badRequest(`The VM "%s" is already part of an anti-affinity rule.`, v.name)
		}
		members = append(members, v)
	}
	return members, nil
}

func (s *Simulator) deleteAffinityRule(c *call, r *affinityRule) (reply, *refusal) {
	return s.startOnRule(c, r, func() *refusal {
		s.affinityRules = without(s.affinityRules, r)
		return nil
	})
}

func (s *Simulator) startOnRule(c *call, r *affinityRule, effect func() *refusal) (reply, *refusal) {
	if no := r.refuseIfBusy(anyOperation); no != nil {
		return reply{}, no
	}
	return s.run(c, &task{op: opAffinityRule, rule: r}, effect)
}
