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

	err := r.firewall().Ensure(ctx, r.spec.Purpose, policy)
	if _, needed := errors.AsType[*firewall.NeededError](err); !needed {
		return err
	}
	if holdErr := r.holdAddress(ctx, p, seen); holdErr != nil {
		klog.FromContext(ctx).Error(holdErr, "The address of a load balancer that waits for firewall rules is not reserved", "address", p.address)
	}
	return problemf(ReasonNotExposed, "the source ranges are not enforced, so what they do not protect stays shut; %w", err)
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
		err = insist(func() error { return r.firewall().Ensure(ctx, r.spec.Purpose, policy) })
	}

	_, needed := errors.AsType[*firewall.NeededError](err)
	switch {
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
func (m *Manager) Close(ctx context.Context, spec Spec) error {
	r, end, err := m.start(ctx, spec)
	if err != nil {
		return err
	}
	defer end()
	return r.attempts(ctx, func() error { return r.close(ctx) })
}

func (r *run) close(ctx context.Context) error {
	seen, err := r.observe(ctx)
	if err != nil {
		return err
	}
	policy, enforced := r.policy(), false
	coverOpen(&policy, seen)
	if len(policy.Sources) > 0 && len(policy.Ports) > 0 {
		err := insist(func() error { return r.firewall().Ensure(ctx, r.spec.Purpose, policy) })
		if errors.Is(err, rest.ErrUnavailable) || ctx.Err() != nil {
			return err // An outage of VCD is no reason to cut off the clients.
		}
		enforced = err == nil
	}

	for _, o := range seen.ports {
		// The firewall may not see traffic that goes straight to a virtual service.
		filtered := o.rule != nil && o.rule.FirewallMatch == matchExternal && seen.isInside(o.listensAt())
		if o.service == nil || !o.service.Enabled || enforced && filtered {
			continue
		}
		err := r.gateway.Urgent().UpdateVirtualService(ctx, o.service.ID, func(service *edge.VirtualService) { service.Enabled = false })
		if err != nil {
			return needs(rightLoadBalancer, err)
		}
		klog.FromContext(ctx).Info("Shut a port whose source ranges are not enforced", "loadBalancer", r.spec.Purpose.Name, "port", o.port().String())
	}
	return nil
}
