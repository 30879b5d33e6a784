package firewall

import (
	"context"
	"fmt"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// Outcome is what the firewall does with some traffic.
type Outcome string

// These are the outcomes.
const (
	Allowed Outcome = "allowed"
	Blocked Outcome = "blocked"
	// Partly means that some of the traffic is allowed and some is blocked.
	Partly Outcome = "partly blocked"
	// Unknown means that it depends on a rule whose reach cannot be read, such as one that names a group of VMs.
	Unknown Outcome = "unknown"
)

// Verdict is the answer of Check.
type Verdict struct {
	Outcome Outcome
	// Rule words the first rule that blocks some of the traffic or, for Unknown, the one that cannot be read. It is empty for Allowed.
	Rule string
}

// Check says what the gateway's present rules do with the traffic. It changes nothing.
//
// It cannot know whether the gateway filters traffic to a virtual service at all, nor what other firewalls on the way do.
func (f Firewall) Check(ctx context.Context, traffic Traffic) (Verdict, error) {
	if err := traffic.validate(); err != nil {
		return Verdict{}, err
	}
	rules, err := f.read(ctx)
	if err != nil {
		return Verdict{}, err
	}
	hits, err := f.trace(ctx, inOrder(rules), traffic.Direction, regionOf(traffic))
	if err != nil {
		return Verdict{}, err
	}

	blocks := slices.IndexFunc(hits, func(h hit) bool { return !h.allows })
	allows := slices.IndexFunc(hits, func(h hit) bool { return h.allows })
	unsure := slices.IndexFunc(hits, func(h hit) bool { return !h.certain })
	switch {
	case blocks < 0:
		return Verdict{Outcome: Allowed}, nil
	case allows < 0:
		return Verdict{Outcome: Blocked, Rule: hits[blocks].name()}, nil
	case unsure >= 0:
		return Verdict{Outcome: Unknown, Rule: hits[unsure].name()}, nil
	}
	return Verdict{Outcome: Partly, Rule: hits[blocks].name()}, nil
}

// listedRule is a rule along with the list that it is in.
type listedRule struct {
	edge.FirewallRule
	isSystem, isDefault bool
}

func inOrder(firewall edge.Firewall) []listedRule {
	var rules []listedRule
	for _, rule := range firewall.System {
		rules = append(rules, listedRule{FirewallRule: rule, isSystem: true})
	}
	for _, rule := range firewall.User {
		rules = append(rules, listedRule{FirewallRule: rule})
	}
	for _, rule := range firewall.Default {
		rules = append(rules, listedRule{FirewallRule: rule, isDefault: true})
	}
	return rules
}

// hit is a rule that decides about some of the traffic or, if it is not certain, may do so.
type hit struct {
	listedRule
	allows, certain bool
}

func (h hit) name() string {
	if h.isDefault {
		return "the default rule"
	}
	return fmt.Sprintf("the rule %q", rest.Scrub(h.Name))
}

// trace takes traffic down the rules, each of which gets what those above it have left.
func (f Firewall) trace(ctx context.Context, rules []listedRule, direction Direction, traffic region) ([]hit, error) {
	var hits []hit
	left := []region{traffic}
	for _, rule := range rules {
		if len(left) == 0 {
			break
		}
		reach, err := f.reachOf(ctx, rule.FirewallRule, direction, left)
		if err != nil {
			return nil, err
		}
		if !reach.matches {
			continue
		}
		hits = append(hits, hit{listedRule: rule, allows: rule.Allows(), certain: reach.certain})
		if reach.certain {
			var next []region
			for _, piece := range left {
				next = append(next, piece.without(reach.region)...)
			}
			left = next
		}
	}
	if len(left) > 0 {
		// VCD has shown no default rule, so either may happen.
		unseen := listedRule{isDefault: true}
		hits = append(hits, hit{listedRule: unseen, allows: true}, hit{listedRule: unseen})
	}
	return hits, nil
}

// reach is the traffic that a rule matches. If it is not certain, the rule may match less.
type reach struct {
	region           region
	matches, certain bool
}

// reachOf reads a rule's groups and profiles, each of which costs a request. So it stops once it knows that the rule matches none of the traffic.
func (f Firewall) reachOf(ctx context.Context, rule edge.FirewallRule, direction Direction, traffic []region) (reach, error) {
	if !appliesTo(rule, direction) {
		return reach{}, nil
	}
	r := reach{region: everything, certain: len(rule.ContextProfiles) == 0 && rule.AppliedTo == nil}
	for _, d := range []int{byDestination, bySource, byPort} {
		var set spans
		var known bool
		var err error
		switch d {
		case byDestination:
			set, known, err = f.addressesOf(ctx, rule.Destinations, rule.DestinationGroups)
		case bySource:
			set, known, err = f.addressesOf(ctx, rule.Sources, rule.SourceGroups)
		default:
			set, known, err = f.portsOf(ctx, rule)
		}
		// A group that the user may not read is like one that names VMs: it may hold anything.
		if err != nil && !rest.IsWithheld(err) {
			return reach{}, err
		}
		if known {
			r.region[d] = set
		}
		r.certain = r.certain && known
		if !slices.ContainsFunc(traffic, r.region.overlaps) {
			return reach{}, nil
		}
	}
	r.matches = true
	return r, nil
}

func appliesTo(rule edge.FirewallRule, direction Direction) bool {
	bothWays := rule.Direction == "" || rule.Direction == "IN_OUT"
	return rule.IsEnabled() && rule.IPProtocol != "IPV6" && (bothWays || rule.Direction == string(direction))
}

// isCatchAll reports whether a rule names no traffic, and so stands in for the default rule.
func isCatchAll(rule edge.FirewallRule) bool {
	named := len(rule.Sources) + len(rule.SourceGroups) + len(rule.Destinations) + len(rule.DestinationGroups) + len(rule.Ports) + len(rule.PortProfiles)
	return named+len(rule.ContextProfiles) == 0 && rule.AppliedTo == nil
}

func (f Firewall) addressesOf(ctx context.Context, texts []string, groups []edge.Ref) (_ spans, known bool, _ error) {
	if len(texts)+len(groups) == 0 {
		return allAddresses, true, nil
	}
	for _, ref := range groups {
		group, err := f.gateway.IPSet(ctx, ref.ID, f.options.MaxAge)
		if err != nil || group.Type != edge.TypeIPSet {
			return nil, false, err
		}
		texts = slices.Concat(texts, group.Addresses)
	}
	set, known := parseAddresses(texts)
	return set, known, nil
}

func (f Firewall) portsOf(ctx context.Context, rule edge.FirewallRule) (_ spans, known bool, _ error) {
	if len(rule.Ports)+len(rule.PortProfiles) == 0 {
		return allPorts, true, nil
	}
	var groups []edge.ProtocolPorts
	for _, raw := range rule.Ports {
		if len(raw.Layer4.SourcePorts) > 0 {
			return nil, false, nil
		}
		groups = append(groups, raw.Layer4.ProtocolPorts)
	}
	for _, ref := range rule.PortProfiles {
		profile, err := f.gateway.PortProfile(ctx, ref.ID, f.options.MaxAge)
		if err != nil {
			return nil, false, err
		}
		groups = append(groups, profile.Ports...)
	}
	set, known := parsePorts(groups)
	return set, known, nil
}
