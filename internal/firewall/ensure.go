package firewall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// maxRounds is how often one call of Ensure adds the same rules.
const maxRounds = 3

// Possible returns the NeededError that Ensure would return for want of the opt-in. It changes nothing.
func (f Firewall) Possible(ctx context.Context, purpose owner.Purpose, policy Policy) error {
	if err := policy.validate(); err != nil {
		return err
	}
	_, err := f.plan(ctx, purpose, policy)
	return err
}

// Ensure makes the firewall do what the policy asks, and returns once that is realized. The Part of the purpose is ignored.
//
// It adds no rule where those of others do the same already. Nor does it overrule one that drops the traffic by its addresses or
// ports, so call Check to learn whether the traffic gets through. If it may not add a rule that is lacking, it returns a *NeededError.
// After any error but a *FailedError, other sources must be taken to get through.
func (f Firewall) Ensure(ctx context.Context, purpose owner.Purpose, policy Policy) error {
	if err := policy.validate(); err != nil {
		return err
	}
	p, err := f.plan(ctx, purpose, policy)
	if needed := (*NeededError)(nil); (err == nil && p.adds()) || errors.As(err, &needed) {
		// An old reading does for finding that all is well, but not for adding a rule or for asking for one.
		f.options.MaxAge = min(f.options.MaxAge, time.Second)
		p, err = f.plan(ctx, purpose, policy)
	}
	for round := 1; err == nil; round++ {
		if err = f.carryOut(ctx, &p); err != nil || !p.adds() {
			break
		}
		// Somebody may have put a rule above ours while those waited for their turn.
		if p, err = f.plan(ctx, purpose, policy); err == nil && p.adds() && round == maxRounds {
			err = rest.Errorf(rest.ErrUnavailable, "somebody keeps moving or removing the cluster's rules in the firewall of edge gateway %q", f.gateway.Name)
		}
	}
	if errors.Is(err, rest.ErrForbidden) && (len(p.rules) > 0 || policy.restricts()) {
		const reason = "To do so itself, the cluster's user needs the rights Organization vDC Gateway: View Firewall and Configure Firewall"
		return fmt.Errorf("%w: %w", &NeededError{Gateway: f.gateway.Name, Policy: policy, Reason: reason}, err)
	}
	return err
}

// carryOut adds and changes before it deletes, so that other sources are kept out throughout.
func (f Firewall) carryOut(ctx context.Context, p *plan) error {
	var keep []string
	if len(p.rules) > 0 {
		allow, err := f.allowRule(ctx, p)
		if err != nil {
			return err
		}
		for _, ref := range slices.Concat(allow.SourceGroups, allow.DestinationGroups, allow.PortProfiles) {
			keep = append(keep, ref.ID)
		}

		// The rule that allows comes first. A new one that drops would otherwise cut off the wanted sources for a time.
		for _, planned := range p.rules {
			rule := allow
			if planned.part == partDrop {
				rule.Action, rule.Sources, rule.SourceGroups = "DROP", nil, nil
			}
			id, err := f.ensureRule(ctx, p, planned, rule, keep)
			if err != nil {
				return err
			}
			keep = append(keep, id)
		}
	}

	surplus := slices.DeleteFunc(slices.Clone(p.present), func(o Object) bool { return slices.Contains(keep, o.ID) })
	if err := f.delete(ctx, surplus); err != nil {
		return err
	}
	if len(p.rules) == 0 {
		return nil
	}
	if now, err := f.read(ctx); err != nil || now.Status == edge.Realized {
		return err
	}
	err := f.gateway.AwaitFirewall(ctx)
	if errors.Is(err, edge.ErrRealizationFailed) {
		return &FailedError{Gateway: f.gateway.Name, SourcesChanged: p.sourcesChanged}
	}
	return err
}

// allowRule returns the rule that allows the policy's traffic, without its name. It makes the sets and the profile that the rule names.
func (f Firewall) allowRule(ctx context.Context, p *plan) (rule edge.FirewallRule, err error) {
	rule = edge.FirewallRule{Action: "ALLOW", Direction: string(p.policy.Direction), IPProtocol: "IPV4"}
	sources, destinations, ports := addressTexts(p.policy.Sources), addressTexts(p.policy.Destinations), portsByProtocol(p.policy.Ports)
	if p.singleRules {
		rule.Sources, rule.Destinations = sources, destinations
		for _, group := range ports {
			rule.Ports = append(rule.Ports, edge.RawPorts{Layer4: edge.Layer4Ports{ProtocolPorts: group}})
		}
		return rule, nil
	}
	if rule.SourceGroups, err = f.ensureSet(ctx, p, partSources, sources); err != nil {
		return rule, err
	}
	if rule.DestinationGroups, err = f.ensureSet(ctx, p, partDestinations, destinations); err != nil {
		return rule, err
	}
	rule.PortProfiles, err = f.ensureProfile(ctx, p, ports)
	return rule, err
}

// maxNameStart leaves room for the part and the suffix in a name of 64 characters.
const maxNameStart = 40

// metaOf names and marks an object. A rule that takes the place of another gets a name of its own from that one's ID.
func (f Firewall) metaOf(purpose owner.Purpose, part string, replaces ...string) edge.Meta {
	purpose.Part = part
	start := strings.Map(func(r rune) rune {
		if r == '-' || r == '.' || ('0' <= r && r <= '9') || ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z') {
			return r
		}
		return '-'
	}, purpose.Name)
	if start == "" {
		start = string(purpose.Use)
	}
	suffix := f.owner.SuffixOf(purpose, append([]string{part}, replaces...)...)
	return edge.Meta{Name: fmt.Sprintf("%.*s-%s-%s", maxNameStart, start, part, suffix), Description: f.owner.Mark(purpose)}
}

func (p plan) idsOf(kind Kind, part string) []string {
	var ids []string
	for _, o := range p.present {
		if o.Kind == kind && o.Purpose.Part == part {
			ids = append(ids, o.ID)
		}
	}
	return ids
}

// ensureRule returns the ID of the rule. above holds those of the objects that were ensured before it.
func (f Firewall) ensureRule(ctx context.Context, p *plan, planned plannedRule, rule edge.FirewallRule, above []string) (string, error) {
	rule.Meta = f.metaOf(p.purpose, planned.part, p.idsOf(KindRule, planned.part)...)
	p.sourcesChanged = p.sourcesChanged || planned.kept == nil || !admitsAlike(*planned.kept, rule)
	if planned.kept == nil {
		made, err := f.gateway.InsertFirewallRule(ctx, rule, func(now []edge.FirewallRule) int { return p.place(now, planned.part, above) })
		return made.ID, err
	}
	if matchesAlike(*planned.kept, rule) {
		return planned.kept.ID, nil
	}
	return planned.kept.ID, f.gateway.UpdateFirewallRule(ctx, planned.kept.ID, func(now *edge.FirewallRule) {
		now.Description, now.Direction, now.IPProtocol = rule.Description, rule.Direction, rule.IPProtocol
		now.Action, now.OldAction = rule.Action, ""
		now.Sources, now.Destinations, now.Ports = rule.Sources, rule.Destinations, rule.Ports
		now.SourceGroups, now.DestinationGroups, now.PortProfiles = rule.SourceGroups, rule.DestinationGroups, rule.PortProfiles
		now.ContextProfiles, now.AppliedTo = nil, nil
		now.SetEnabled(true, p.singleRules)
	})
}

// place returns the index for a new rule in the list as it is when the change has its turn.
func (p plan) place(now []edge.FirewallRule, part string, above []string) int {
	if part == partDrop {
		return slices.IndexFunc(now, func(rule edge.FirewallRule) bool { return slices.Contains(above, rule.ID) }) + 1
	}
	below := p.firstInTheWay
	if last := p.rules[len(p.rules)-1]; last.kept != nil {
		below = last.kept.ID
	}
	if below == "" {
		return len(now)
	}
	// If that rule has gone meanwhile, only the top is sure to be high enough.
	return max(indexOf(now, below), 0)
}

// matchesAlike reports whether a rule of ours is as it is wanted. It lets a person rename it, comment on it and have it logged.
func matchesAlike(have, want edge.FirewallRule) bool {
	sameIDs := func(a, b []edge.Ref) bool {
		return slices.EqualFunc(a, b, func(a, b edge.Ref) bool { return a.ID == b.ID })
	}
	var havePorts, wantPorts []edge.ProtocolPorts
	for _, raw := range have.Ports {
		if len(raw.Layer4.SourcePorts) > 0 {
			return false
		}
		havePorts = append(havePorts, raw.Layer4.ProtocolPorts)
	}
	for _, raw := range want.Ports {
		wantPorts = append(wantPorts, raw.Layer4.ProtocolPorts)
	}
	return have.Description == want.Description && have.IsEnabled() && have.Allows() == want.Allows() &&
		have.Direction == want.Direction && have.IPProtocol == want.IPProtocol && len(have.ContextProfiles) == 0 && have.AppliedTo == nil &&
		sameAddresses(have.Sources, want.Sources) && sameAddresses(have.Destinations, want.Destinations) && samePorts(havePorts, wantPorts) &&
		sameIDs(have.SourceGroups, want.SourceGroups) && sameIDs(have.DestinationGroups, want.DestinationGroups) && sameIDs(have.PortProfiles, want.PortProfiles)
}

// admitsAlike is matchesAlike for all but the mark and where the traffic goes.
func admitsAlike(have, want edge.FirewallRule) bool {
	have.Description, have.Destinations, have.DestinationGroups = want.Description, want.Destinations, want.DestinationGroups
	have.Ports, have.PortProfiles = want.Ports, want.PortProfiles
	return matchesAlike(have, want)
}

// sameAddresses does not mind how VCD has ordered or written them.
func sameAddresses(have, want []string) bool {
	haveSet, readable := parseAddresses(have)
	wantSet, _ := parseAddresses(want)
	return readable && slices.Equal(haveSet, wantSet) && (len(have) == 0) == (len(want) == 0)
}

func samePorts(have, want []edge.ProtocolPorts) bool {
	haveSet, readable := parsePorts(have)
	wantSet, _ := parsePorts(want)
	return readable && slices.Equal(haveSet, wantSet) && (len(have) == 0) == (len(want) == 0)
}
