package firewall

import (
	"context"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

// plan is what a purpose is to have, as decided from one reading of the firewall.
type plan struct {
	purpose owner.Purpose
	policy  Policy
	// singleRules is that of edge.Firewall.
	singleRules bool
	// present is all that the purpose has now.
	present []Object
	// named holds the IDs of the sets and profiles that any rule names.
	named []string
	// firstInTheWay is that of effect.
	firstInTheWay string
	// rules holds the rules that it is to have, in their order. There are none if those of others do what the policy asks.
	rules []plannedRule
	// sourcesChanged is that of FailedError. It is set while the plan is carried out.
	sourcesChanged bool
}

type plannedRule struct {
	part string
	// kept is the rule that is in the right place already. It is nil if one must be added.
	kept *edge.FirewallRule
}

func (p plan) adds() bool {
	return slices.ContainsFunc(p.rules, func(r plannedRule) bool { return r.kept == nil })
}

// partOf returns the Part of a rule of the purpose, and "" for any other rule.
func (f Firewall) partOf(rule edge.FirewallRule, purpose owner.Purpose) string {
	if marked, ours := f.owner.PurposeOf(rule.Description); ours && marked.Same(purpose) {
		return marked.Part
	}
	return ""
}

// plan returns a NeededError if a rule is lacking that may not be added.
func (f Firewall) plan(ctx context.Context, purpose owner.Purpose, policy Policy) (plan, error) {
	firewall, err := f.read(ctx)
	if err != nil {
		return plan{}, err
	}
	p := plan{purpose: purpose, policy: policy, singleRules: firewall.SingleRules}
	if p.present, err = f.objectsOf(ctx, purpose); err != nil {
		return plan{}, err
	}
	for _, rule := range firewall.User {
		for _, ref := range slices.Concat(rule.SourceGroups, rule.DestinationGroups, rule.PortProfiles) {
			p.named = append(p.named, ref.ID)
		}
	}
	mayAdd := firewall.SingleRules || f.options.ReplaceList
	hasRules := slices.ContainsFunc(p.present, func(o Object) bool { return o.Kind == KindRule })

	// The judgement of the others' rules leaves ours out, since those may still hold an earlier policy.
	others := slices.DeleteFunc(inOrder(firewall), func(rule listedRule) bool { return f.partOf(rule.FirewallRule, purpose) != "" })
	effect, err := f.effectOf(ctx, others, policy)
	if err != nil {
		return plan{}, err
	}

	needsRules := effect.lacksAllow
	if policy.restricts() {
		// A restriction that we have made stays, and none is left to a default that anybody may turn round.
		needsRules = !effect.fulfils() || hasRules || effect.restsOnDefault
	}
	if needsRules {
		p.firstInTheWay = effect.firstInTheWay
		p.rules = f.rulesFor(firewall.User, p)
	}
	if p.adds() && !mayAdd {
		if policy.restricts() && effect.fulfils() {
			p.rules = nil
			return p, nil
		}
		return plan{}, f.needsOptIn(policy)
	}
	return p, nil
}

// effect is what the rules of others do about a policy.
type effect struct {
	// lacksAllow is true if some of the traffic gets as far as a rule that drops everything.
	// A rule that drops it by name is somebody's decision, which we do not overrule.
	lacksAllow bool
	// leaks is true if other sources may get through, though they should not.
	leaks bool
	// restsOnDefault is true if it is left to a rule that drops everything to keep other sources out.
	restsOnDefault bool
	// firstInTheWay is the ID of the first rule that ours must be above, or "".
	firstInTheWay string
}

func (e effect) fulfils() bool { return !e.lacksAllow && !e.leaks }

func (f Firewall) effectOf(ctx context.Context, rules []listedRule, policy Policy) (effect, error) {
	var e effect
	var inTheWay []string
	wanted, err := f.trace(ctx, rules, policy.Direction, regionOf(policy.Traffic))
	if err != nil {
		return effect{}, err
	}
	for _, h := range wanted {
		if !h.allows && (h.isDefault || isCatchAll(h.FirewallRule)) {
			e.lacksAllow, inTheWay = true, append(inTheWay, h.ID)
		}
	}

	if policy.restricts() {
		unwanted, err := f.trace(ctx, rules, policy.Direction, policy.others())
		if err != nil {
			return effect{}, err
		}
		for _, h := range unwanted {
			switch {
			case h.isSystem: // These are VCD's own, such as for a VPN, and no rule can be put above them.
			case h.allows:
				e.leaks, inTheWay = true, append(inTheWay, h.ID)
			case h.isDefault || isCatchAll(h.FirewallRule):
				e.restsOnDefault = true
			}
		}
	}

	for _, rule := range rules {
		if !rule.isSystem && !rule.isDefault && slices.Contains(inTheWay, rule.ID) {
			e.firstInTheWay = rule.ID
			break
		}
	}
	return e, nil
}

// rulesFor keeps those of our rules that are above the first one in the way, and in the right order.
func (f Firewall) rulesFor(user []edge.FirewallRule, p plan) []plannedRule {
	if end := indexOf(user, p.firstInTheWay); end >= 0 {
		user = user[:end]
	}
	find := func(part string) *edge.FirewallRule {
		i := slices.IndexFunc(user, func(rule edge.FirewallRule) bool { return f.partOf(rule, p.purpose) == part })
		if i < 0 {
			return nil
		}
		rule := user[i]
		user = user[:i]
		return &rule
	}
	if !p.policy.restricts() {
		return []plannedRule{{partAllow, find(partAllow)}}
	}
	drop := plannedRule{partDrop, find(partDrop)}
	return []plannedRule{{partAllow, find(partAllow)}, drop}
}

func indexOf(rules []edge.FirewallRule, id string) int {
	return slices.IndexFunc(rules, func(rule edge.FirewallRule) bool { return rule.ID == id })
}
