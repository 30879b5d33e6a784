package affinity

import (
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

// Routes returns the routes that read and change the rules.
func (rs *Rules) Routes() []rest.Route {
	const listPath, rulePath = " /api/vdc/{id}/vmAffinityRules/", " /api/vdc/vmAffinityRule/{id}"
	return []rest.Route{
		{Name: "GET" + listPath, Handle: rest.On(rest.FindVDC, rs.list)},
		{Name: "POST" + listPath, Handle: rest.StartWithBody(rest.FindVDC, rs.create), Body: "VmAffinityRule", Right: model.RightAffinity},
		{Name: "GET" + rulePath, Handle: rest.On(rs.find, getRule)},
		{Name: "PUT" + rulePath, Handle: rest.StartWithBody(rs.find, rs.update), Body: "VmAffinityRule", Right: model.RightAffinity},
		{Name: "DELETE" + rulePath, Handle: rest.Start(rs.find, rs.delete), Right: model.RightAffinity},
	}
}

func (rs *Rules) find(c *rest.Call) (*rule, *refusal.Refusal) {
	r := model.Find(rs.all, func(r *rule) bool { return r.ID == c.Target })
	if r == nil {
		return nil, refusal.Forbidden("VM_AFFINITY_RULE_VIEW", c.Target)
	}
	return r, nil
}

func (rs *Rules) list(c *rest.Call, in *model.VDC) (rest.Reply, *refusal.Refusal) {
	list := c.Resource("VmAffinityRules", in.RulesRef("vmaffinityrules"))
	for _, r := range rs.all {
		if r.vdc == in {
			list.Add(ruleElement(c, r))
		}
	}
	return c.OK("vmaffinityrules", list)
}

func getRule(c *rest.Call, r *rule) (rest.Reply, *refusal.Refusal) {
	return c.OK("vmaffinityrule", ruleElement(c, r))
}

func ruleElement(c *rest.Call, r *rule) *xmldoc.Element {
	members := xmldoc.New("VmReferences")
	for _, v := range r.members() {
		members.Add(c.Resource("VmReference", v.Ref()))
	}
	return c.Resource("VmAffinityRule", r.Self).Add(
		xmldoc.Leaf("Name", r.Name),
		xmldoc.Leaf("IsEnabled", r.enabled),
		xmldoc.Leaf("IsMandatory", r.mandatory),
		xmldoc.Leaf("Polarity", antiAffinity),
		members,
	)
}
