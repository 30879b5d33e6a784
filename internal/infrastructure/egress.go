package infrastructure

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/externalip"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/firewall"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// maxAge lets the steps of one call share a reading of the gateway. Our own changes drop it anyway.
const maxAge = 2 * time.Second

func (i Infrastructure) firewall(gateway *edge.Gateway) firewall.Firewall {
	replaceList := i.Spec.Routed != nil && i.Spec.Routed.ReplaceFirewallRules
	return firewall.New(gateway, i.Owner, firewall.Options{ReplaceList: replaceList, Setting: "replaceFirewallRules", MaxAge: maxAge})
}

// ensureFirewall lets the network open connections to anywhere. It opens nothing towards the network.
func (i Infrastructure) ensureFirewall(ctx context.Context, gateway *edge.Gateway, status *Status) error {
	outbound := firewall.Traffic{Direction: firewall.Out, Sources: []netip.Prefix{i.Spec.Routed.CIDR}}
	i.tell("Seeing to the firewall of edge gateway %q", gateway.Name)
	err := i.firewall(gateway).Ensure(ctx, egressPurpose, firewall.Policy{Traffic: outbound})
	if failed, ok := errors.AsType[*firewall.FailedError](err); ok {
		status.warn("the nodes may not reach the outside, since %v", failed)
	} else if err != nil {
		return rest.Wrap(err, "let the nodes reach the outside")
	}
	verdict, err := i.firewall(gateway).Check(ctx, outbound)
	// A rule that blocks only a part of the traffic is somebody's policy, and no reason to warn.
	if err == nil && verdict.Outcome == firewall.Blocked {
		status.warn("the nodes cannot reach the outside, since %s on edge gateway %q blocks them; it is not ours, so its owner must change it", verdict.Rule, gateway.Name)
	}
	return err
}

// ensureSNAT gives the network one SNAT rule, and returns its external address.
func (i Infrastructure) ensureSNAT(ctx context.Context, gateway *edge.Gateway) (netip.Addr, error) {
	spec, addresses := i.Spec.Routed, externalip.New(gateway, i.Owner)
	i.tell("Seeing to the egress address and the SNAT rule on edge gateway %q", gateway.Name)
	address, err := addresses.Get(ctx, externalip.Request{Purpose: egressPurpose, Address: spec.EgressAddress, Space: spec.IPSpace, Note: i.Note, MaxAge: maxAge})
	if err != nil {
		return address, rest.Wrap(err, "get an egress address")
	}
	apply := func(rule *edge.NATRule) {
		rule.Enabled, rule.Type, rule.External, rule.Internal = true, edge.SNAT, address.String(), spec.CIDR.String()
		rule.SNATDestination, rule.ExternalPort, rule.PortProfile = "", "", nil
	}

	own, err := i.ownNATRules(ctx, gateway)
	if err != nil {
		return address, err
	}
	if len(own) == 0 {
		rule := edge.NATRule{Meta: edge.Meta{Name: i.nameFor(egressPurpose), Description: i.Owner.Mark(egressPurpose)}}
		apply(&rule)
		if rule, err = gateway.CreateNATRule(ctx, rule); err != nil {
			return address, err
		}
		own = append(own, rule)
	}
	wanted := own[0]
	if apply(&wanted); wanted != own[0] {
		if err := gateway.UpdateNATRule(ctx, wanted.ID, apply); err != nil {
			return address, err
		}
	}
	// A process that has stopped just after its request can leave a second rule.
	if err := deleteNATRules(ctx, gateway, own[1:]); err != nil {
		return address, err
	}
	// The rules have one status together, and the failure of a stranger's is no reason to keep the cluster waiting.
	if err := gateway.AwaitNATRules(ctx); err != nil && !errors.Is(err, edge.ErrRealizationFailed) {
		return address, err
	}
	return address, rest.Wrap(addresses.Release(ctx, egressPurpose, i.Note, address), "release the former egress address")
}

func (i Infrastructure) ownNATRules(ctx context.Context, gateway *edge.Gateway) ([]edge.NATRule, error) {
	all, err := gateway.NATRules(ctx, maxAge)
	return slices.DeleteFunc(slices.Clone(all), func(r edge.NATRule) bool { return !i.owns(r.Description, egressPurpose) }), err
}

func deleteNATRules(ctx context.Context, gateway *edge.Gateway, rules []edge.NATRule) error {
	for _, rule := range rules {
		if err := gateway.DeleteNATRule(ctx, rule.ID); err != nil {
			return err
		}
	}
	return nil
}

// egressOf returns the external addresses to which the rules can translate a network's traffic to anywhere.
//
// There are several if rules cover different parts of the network, or have the same priority, since VCD does not say which of those wins.
func egressOf(rules []edge.NATRule, cidr netip.Prefix) (egress []netip.Prefix) {
	network := edge.RangeOf(cidr)
	byPriority := slices.SortedStableFunc(slices.Values(rules), func(a, b edge.NATRule) int { return cmp.Compare(a.Priority, b.Priority) })
	var coversAll *edge.NATRule
	for _, rule := range byPriority {
		if coversAll != nil && rule.Priority > coversAll.Priority {
			break
		}
		sources, readable := edge.ParseRange(cmp.Or(rule.Internal, "0.0.0.0/0"))
		outbound := rule.Type == edge.SNAT || rule.Type == edge.Reflexive || rule.Type == edge.NoSNAT
		toAnywhere := rule.SNATDestination == "" || rule.SNATDestination == "0.0.0.0/0"
		if !rule.Enabled || !outbound || !toAnywhere || !readable || !overlap(sources, network) {
			continue
		}
		if sources.Contains(network.First) && sources.Contains(network.Last) {
			coversAll = &rule
		}
		if external := parsePrefix(rule.External); rule.Type != edge.NoSNAT && external.IsValid() && !slices.Contains(egress, external) {
			egress = append(egress, external)
		}
	}
	return egress
}

// parsePrefix reads a CIDR or an address. The result is invalid for anything else.
func parsePrefix(text string) netip.Prefix {
	if address, err := netip.ParseAddr(text); err == nil {
		return firewall.Host(address)
	}
	prefix, _ := netip.ParsePrefix(text)
	return prefix.Masked()
}
