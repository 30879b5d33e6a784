package loadbalancer

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/firewall"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

func (r *run) firewall() firewall.Firewall {
	return firewall.New(r.gateway, r.owner, firewall.Options{ReplaceList: r.settings.ReplaceFirewallList, Setting: r.settings.ReplaceFirewallListKey, MaxAge: r.maxAge})
}

// policy returns a policy for the Spec's sources, which has no destination yet.
func (r *run) policy() firewall.Policy {
	policy := firewall.Policy{Traffic: firewall.Traffic{Direction: firewall.In}}
	if r.spec.restricted() {
		policy.Sources, policy.DropOthers = r.spec.sources(), true
	}
	return policy
}

func cover(policy *firewall.Policy, address netip.Addr, port firewall.Port) {
	if host := firewall.Host(address); !slices.Contains(policy.Destinations, host) {
		policy.Destinations = append(policy.Destinations, host)
	}
	if !slices.Contains(policy.Ports, port) {
		policy.Ports = append(policy.Ports, port)
	}
}

// coverOpen adds to the policy where the load balancer takes traffic from outside now.
func coverOpen(policy *firewall.Policy, seen observed) {
	for _, o := range seen.ports {
		if o.service != nil && o.service.Enabled && o.port().Number > 0 && slices.Contains(seen.external, o.address()) {
			cover(policy, o.address(), o.port())
		}
	}
}

// restrict keeps other sources away from the wanted ports, and from the present ones for as long as those are left.
func (r *run) restrict(ctx context.Context, p *plan, seen observed) error {
	if !r.spec.restricted() {
		return nil
	}
	policy := r.policy()
	for _, port := range p.ports {
		cover(&policy, p.address, port.forFirewall())
	}
	coverOpen(&policy, seen)

	err := r.ensureRules(ctx, policy)
	if listFailed(err) {
		// A rule that NSX may not have realized opens no port. But a neighbour's mistake shuts none either.
		if r.rangesInDoubt || slices.ContainsFunc(p.ports, func(port *portPlan) bool { return !p.isOpen(port, seen) }) {
			return notRealizedRanges(err)
		}
		return nil
	}
	if _, needed := errors.AsType[*firewall.NeededError](err); !needed {
		return err
	}
	if holdErr := r.holdAddress(ctx, p, seen); holdErr != nil {
		klog.FromContext(ctx).Error(holdErr, "The address of a load balancer that waits for firewall rules is not reserved", "address", p.address)
	}
	return problemf(ReasonNotExposed, "the source ranges are not enforced, so what they do not protect stays shut; %w", err)
}

// ensureRules is the firewall's Ensure. It remembers a change that NSX has not confirmed, which the next attempt would no longer see.
func (r *run) ensureRules(ctx context.Context, policy firewall.Policy) error {
	err := r.firewall().Ensure(ctx, r.spec.Purpose, policy)
	if failed, ok := errors.AsType[*firewall.FailedError](err); ok && failed.SourcesChanged && policy.DropOthers {
		r.rangesInDoubt = true
	}
	return err
}

func listFailed(err error) bool {
	_, failed := errors.AsType[*firewall.FailedError](err)
	return failed
}

func notRealizedRanges(err error) error {
	return problemf(ReasonNotExposed, "the firewall's new rules may not be in force, so the ports that need them stay shut; %w", err)
}

// isOpen reports whether the port already takes its traffic through the firewall, at the wanted address and number.
func (p *plan) isOpen(port *portPlan, seen observed) bool {
	o := port.has
	return seen.isFiltered(o) && o.service.Enabled && o.rule.Enabled && o.address() == p.address && o.port() == port.forFirewall()
}

// isFiltered reports whether the port's traffic passes the firewall, which may not see what goes straight to a virtual service.
func (seen observed) isFiltered(o portObjects) bool {
	return o.rule != nil && o.rule.FirewallMatch == matchExternal && seen.isInside(o.listensAt())
}

// holdAddress makes a disabled DNAT rule, so that the address for which a person is asked to write firewall rules stays the load balancer's.
func (r *run) holdAddress(ctx context.Context, p *plan, seen observed) error {
	if r.gateway.UsesIPSpaces || len(seen.external) > 0 {
		return nil
	}
	rule := shaped(p.ports[0], p.shapeRule)
	rule.Enabled, rule.PortProfile, rule.ExternalPort = false, nil, ""
	_, err := r.gateway.CreateNATRule(ctx, rule)
	return err
}

// admit gives the firewall the rules that the finished load balancer needs, and no others. It warns if clients may not get through.
func (r *run) admit(ctx context.Context, p *plan) (warnings []Problem, err error) {
	policy := r.policy()
	for _, port := range p.ports {
		if !p.internal && p.ownsFirewallRules(port) {
			cover(&policy, p.address, port.forFirewall())
		}
	}
	if len(policy.Ports) == 0 {
		err = r.removeFirewallRules(ctx)
	} else {
		err = insist(func() error { return r.ensureRules(ctx, policy) })
	}

	_, needed := errors.AsType[*firewall.NeededError](err)
	switch {
	case listFailed(err) && r.rangesInDoubt:
		return nil, notRealizedRanges(err)
	case listFailed(err):
		return []Problem{*problemf(ReasonNotRealized, "the load balancer stays open, but %w", err)}, nil
	case needed && r.spec.restricted():
		return nil, problemf(ReasonNotExposed, "the source ranges are not enforced, so what they do not protect stays shut; %w", err)
	case needed:
		return []Problem{*problemf(ReasonFirewallRuleNeeded, "the firewall may drop the traffic; %w", err)}, nil
	case errors.Is(err, rest.ErrForbidden) && !r.spec.restricted():
		return []Problem{*problemf(ReasonFirewallRuleNeeded, "make sure that the firewall of edge gateway %q allows %s: %w", r.gateway.Name, policy.Traffic, err)}, nil
	case err != nil || p.internal:
		return nil, err
	}
	return r.warnIfBlocked(ctx, p, policy.Sources)
}

// warnIfBlocked finds the rules of others that drop the traffic on purpose, and the inherited ports that nobody has opened.
func (r *run) warnIfBlocked(ctx context.Context, p *plan, sources []netip.Prefix) (warnings []Problem, _ error) {
	for _, port := range p.ports {
		destination := p.address
		if port.dnat && !p.ownsFirewallRules(port) {
			if port.has.rule.FirewallMatch == "BYPASS" {
				continue
			}
			destination = port.listenAt
		}
		traffic := firewall.Traffic{Direction: firewall.In, Sources: sources, Destinations: []netip.Prefix{firewall.Host(destination)}, Ports: []firewall.Port{port.forFirewall()}}
		verdict, err := r.firewall().Check(ctx, traffic)
		switch {
		case errors.Is(err, firewall.ErrUnreadable):
			return nil, nil
		case err != nil:
			return nil, err
		case verdict.Outcome == firewall.Blocked:
			warnings = append(warnings, *problemf(ReasonFirewallRuleNeeded, "%s of edge gateway %q may drop the traffic to port %s; above it, add this rule: ALLOW, %s", verdict.Rule, r.gateway.Name, port.Port, traffic))
		}
	}
	return warnings, nil
}

// removeFirewallRules passes for a user who may not see the firewall, since such a user cannot have added a rule.
// If the right was taken away later, List shows the rules again once it is back.
func (r *run) removeFirewallRules(ctx context.Context) error {
	err := insist(func() error { return r.firewall().Remove(ctx, r.spec.Purpose) })
	if errors.Is(err, firewall.ErrUnreadable) {
		return nil
	}
	return needs(rightFirewall, err)
}

// Close shuts a load balancer, also the Predecessor's, by disabling its virtual services. It keeps its address, and Ensure opens it again.
// The ports for which the Spec's source ranges are in force, or can be put in force by firewall rules alone, stay open.
// So do those on an internal address, if the Spec is internal and has no ranges. Close reports whether any port is shut now.
func (m *Manager) Close(ctx context.Context, spec Spec) (shut bool, _ error) {
	r, end, err := m.start(ctx, spec)
	if err != nil {
		return false, err
	}
	defer end()
	return r.close(ctx)
}

func (r *run) close(ctx context.Context) (shut bool, err error) {
	err = r.attempts(ctx, func() (err error) {
		shut, err = r.shutPorts(ctx)
		return err
	})
	return shut, err
}

func (r *run) shutPorts(ctx context.Context) (shut bool, _ error) {
	seen, err := r.observe(ctx)
	if err != nil {
		return false, err
	}
	policy, enforced, internal := r.policy(), false, r.settings.IsInternal(r.spec)
	coverOpen(&policy, seen)
	if !internal && len(policy.Sources) > 0 && len(policy.Ports) > 0 {
		err := insist(func() error { return r.ensureRules(ctx, policy) })
		if errors.Is(err, rest.ErrUnavailable) || ctx.Err() != nil {
			return false, err // An outage of VCD is no reason to cut off the clients.
		}
		enforced = err == nil || listFailed(err) && !r.rangesInDoubt
	}

	for _, o := range seen.ports {
		insideAsAsked := internal && !r.spec.restricted() && seen.isInside(o.address())
		if o.service == nil || insideAsAsked || o.service.Enabled && enforced && seen.isFiltered(o) {
			continue
		}
		if shut = true; !o.service.Enabled {
			continue
		}
		err := r.gateway.Urgent().UpdateVirtualService(ctx, o.service.ID, func(service *edge.VirtualService) { service.Enabled = false })
		if err != nil {
			return false, needs(rightLoadBalancer, err)
		}
		klog.FromContext(ctx).Info("Shut a port that would let in clients who are not wanted", "loadBalancer", r.spec.Purpose.Name, "port", o.port().String())
	}
	return shut, nil
}
