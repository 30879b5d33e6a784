package gateway

import (
	"cmp"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/traffic"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/wire"
)

// renderFirewall never lags behind, whatever the switches say, since the list is itself what a client writes back.
func renderFirewall[Rule any](s *State, g *gateway, render func(*wire.FirewallRule) Rule) wire.FirewallRules[Rule] {
	last := &wire.FirewallRule{Active: new(true), RuleFields: wire.RuleFields{
		Header:      wire.Header{ID: g.defaultRuleID, Name: "default_rule"},
		ActionValue: traffic.Drop, Direction: traffic.InOut, IPProtocol: "IPV4_IPV6", Version: &wire.Version{},
	}}
	if s.switches.FirewallAllowsByDefault {
		last.ActionValue = traffic.Allow
	}
	rules := wire.FirewallRules[Rule]{Status: g.status(), DefaultRules: []Rule{render(last)}}
	if s.FirewallFailed && rules.Status == realized {
		rules.Status = failed
	}
	for o, rule := range each[*wire.FirewallRule](s, g) {
		if !o.making {
			rules.UserDefinedRules = append(rules.UserDefinedRules, render(rule))
		}
	}
	return rules
}

func (s *State) getFirewall(_ *rest.Call, g *gateway) (rest.Reply, *refusal.Refusal) {
	return ok(renderFirewall(s, g, func(rule *wire.FirewallRule) *wire.FirewallRule { return rule }))
}

func (s *State) getOldFirewall(c *rest.Call, g *gateway) (rest.Reply, *refusal.Refusal) {
	return ok(renderFirewall(s, g, func(rule *wire.FirewallRule) wire.OldFirewallRule { return wire.AsOf(c.Version, rule.Downgraded()) }))
}

func getFirewallRule(_ *rest.Call, o *object) (rest.Reply, *refusal.Refusal) { return ok(o.body) }

func getOldFirewallRule(c *rest.Call, o *object) (rest.Reply, *refusal.Refusal) {
	return ok(wire.AsOf(c.Version, bodyOf[*wire.FirewallRule](o).Downgraded()))
}

func (s *State) createFirewallRule(c *rest.Call, g *gateway, rule wire.FirewallRule) (rest.Reply, *refusal.Refusal) {
	if refused := complete(c, &rule); refused != nil {
		return rest.Reply{}, refused
	}
	rule.Version = &wire.Version{}
	return s.create(c, firewallRules, g, &rule)
}

func (s *State) updateFirewallRule(c *rest.Call, o *object, rule wire.FirewallRule) (rest.Reply, *refusal.Refusal) {
	if refused := complete(c, &rule); refused != nil {
		return rest.Reply{}, refused
	}
	var stale *refusal.Refusal
	rule.Version, stale = s.nextVersion(bodyOf[*wire.FirewallRule](o).Version, rule.Version)
	return s.update(c, o, &rule, stale)
}

func (s *State) updateOldFirewallRule(c *rest.Call, o *object, old wire.OldFirewallRule) (rest.Reply, *refusal.Refusal) {
	return s.updateFirewallRule(c, o, *old.Upgraded())
}

func (s *State) checkFirewallRule(o *object, rule *wire.FirewallRule) *refusal.Refusal {
	isNoSet := func(r *rest.Reference) bool { return bodyOf[*wire.IPSet](s.byID(r.ID)) == nil }
	isNoProfile := func(r *rest.Reference) bool { return bodyOf[*wire.PortProfile](s.byID(r.ID)) == nil }
	if slices.ContainsFunc(slices.Concat(rule.SourceGroups, rule.DestinationGroups), isNoSet) || slices.ContainsFunc(rule.Profiles, isNoProfile) {
		return refusal.Invalid("Bad request: the rule %s refers to the wrong kind of object.", rule.Name)
	}
	if rule.Position == nil || rule.Position.AdjacentRuleID == "" {
		return nil
	}
	neighbour := s.byID(rule.Position.AdjacentRuleID)
	return refusal.Unless(neighbour != nil && neighbour != o && neighbour.kind == firewallRules && neighbour.gateway == o.gateway,
		refusal.BadRequest("The adjacent rule %s is not among the gateway's user-defined rules.", rule.Position.AdjacentRuleID))
}

// place moves a firewall rule to the position that its request has named, if it has. The rule has passed its check.
func (s *State) place(o *object) {
	rule := bodyOf[*wire.FirewallRule](o)
	if rule == nil || rule.Position == nil {
		return
	}
	s.objects = model.Without(s.objects, o)
	at := slices.Index(s.objects, s.byID(rule.Position.AdjacentRuleID))
	switch rule.Position.RulePosition {
	case "AFTER":
		at++
	case "TOP":
		at = 0
	case "BOTTOM":
		at = len(s.objects)
	}
	s.objects, rule.Position = slices.Insert(s.objects, at, o), nil
}

// replaceFirewall replaces all of the tenant's rules. The list has no version, so a rule that somebody has added since
// the client read it is lost without an error.
func (s *State) replaceFirewall(c *rest.Call, g *gateway, list wire.FirewallRules[wire.OldFirewallRule]) (rest.Reply, *refusal.Refusal) {
	if len(list.UserDefinedRules) > wire.MaxFirewallRules {
		return rest.Reply{}, refusal.Invalid("Bad request: a gateway takes %d firewall rules at most.", wire.MaxFirewallRules)
	}
	change := model.Change{Op: operation("firewallRules", "FIREWALL_RULES", "Update"), Object: &g.Entity, Gateway: g.Gateway}
	var objects []*object
	var rules []*wire.FirewallRule
	for _, old := range list.UserDefinedRules {
		rule := old.Upgraded()
		if refused := complete(c, rule); refused != nil {
			return rest.Reply{}, refused
		}
		o, stale := s.successorIn(g, rule)
		if slices.Contains(objects, o) {
			return rest.Reply{}, refusal.Invalid("Bad request: the rule %s is listed twice.", rule.ID)
		}
		change.Refused = cmp.Or(change.Refused, stale, s.check(o, rule))
		objects, rules = append(objects, o), append(rules, rule)
	}
	change.Effect = func(*model.Task) *refusal.Refusal {
		for i, o := range objects {
			if refused := s.check(o, rules[i]); refused != nil {
				return refused
			}
		}
		for o := range each[*wire.FirewallRule](s, g) {
			s.remove(o)
		}
		for i, o := range objects {
			o.body, o.Name, o.Gone = rules[i], rules[i].Name, false
		}
		s.objects = append(s.objects, objects...)
		return nil
	}
	return c.StartChange(change)
}

// successorIn returns the object that a rule of a whole list will be, and gives the rule its version. An unknown id makes
// a new rule, and a rule that comes back as it was keeps its version.
func (s *State) successorIn(g *gateway, rule *wire.FirewallRule) (*object, *refusal.Refusal) {
	o := s.byID(rule.ID)
	stored := bodyOf[*wire.FirewallRule](o)
	if stored == nil || o.gateway != g {
		rule.Version = &wire.Version{}
		return s.newObject(firewallRules, g, rule), nil
	}
	next, stale := s.nextVersion(stored.Version, rule.Version)
	if rule.Version = stored.Version; text(rule) != text(stored) {
		rule.Version = next
	}
	return o, stale
}

func (s *State) renderIPSet(c *rest.Call, o *object) wire.IPSet {
	set := *bodyOf[*wire.IPSet](o)
	set.Status, set.OrgRef = s.statusOf(o), rest.Refer(s.world.Org.Ref())
	set.GatewayRef, set.OwnerRef = rest.Refer(o.gateway.Ref()), rest.Refer(o.gateway.Ref())
	if o.gateway.Group != nil {
		set.GatewayRef, set.OwnerRef = nil, rest.Refer(o.gateway.Group.Ref())
	}
	return wire.AsOf(c.Version, set)
}

func (s *State) getIPSet(c *rest.Call, o *object) (rest.Reply, *refusal.Refusal) {
	return ok(s.renderIPSet(c, o))
}

func (s *State) listIPSets(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	context := c.FilterValue("_context")
	g, refused := s.ownerOfIPSet(context)
	if context != "" && refused != nil {
		return rest.Reply{}, refused
	}
	return rest.Listing[wire.IPSetSummary]{Fields: map[string]func(wire.IPSetSummary) string{
		"id":                func(set wire.IPSetSummary) string { return set.ID },
		"name":              func(set wire.IPSetSummary) string { return set.Name },
		"type":              func(set wire.IPSetSummary) string { return set.Type },
		"typeValue":         func(set wire.IPSetSummary) string { return set.TypeValue },
		"ownerRef.id":       func(set wire.IPSetSummary) string { return set.OwnerRef.URN() },
		"edgeGatewayRef.id": func(set wire.IPSetSummary) string { return set.GatewayRef.URN() },
		"_context": func(set wire.IPSetSummary) string {
			if g != nil && s.byID(set.ID).isAvailableOn(g) {
				return context
			}
			return ""
		},
	}}.Page(c, listed(s, nil, func(o *object, _ *wire.IPSet) wire.IPSetSummary { return s.renderIPSet(c, o).IPSetSummary }))
}

// ownerOfIPSet returns the gateway of this URN or, for the VDC group's, the first gateway in the group.
func (s *State) ownerOfIPSet(urn string) (*gateway, *refusal.Refusal) {
	if group := s.world.Group; group != nil && group.Self.URN == urn {
		return s.gateways[0], nil
	}
	return s.gatewayOf(urn)
}

func (s *State) createIPSet(c *rest.Call, set wire.IPSet) (rest.Reply, *refusal.Refusal) {
	owner := cmp.Or(set.OwnerRef.URN(), set.GatewayRef.URN())
	g, missing := s.ownerOfIPSet(owner)
	if refused := cmp.Or(complete(c, &set), refusal.Unless(owner != "", refusal.Invalid("Bad request: ownerRef is required.")), missing); refused != nil {
		return rest.Reply{}, refused
	}
	return s.create(c, ipSets, g, &set)
}

func (s *State) updateIPSet(c *rest.Call, o *object, set wire.IPSet) (rest.Reply, *refusal.Refusal) {
	if refused := complete(c, &set); refused != nil {
		return rest.Reply{}, refused
	}
	return s.update(c, o, &set, nil)
}
