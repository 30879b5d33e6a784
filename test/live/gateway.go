package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/orgnetwork"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// spareRange is reserved for tests of networks by RFC 2544, so a route to a part of it hides nobody's servers.
var spareRange = netip.MustParsePrefix("198.18.0.0/16")

// site is the edge gateway of the class's network, and addresses that nothing behind it uses.
type site struct {
	*trial
	gateways *edge.Gateways
	gateway  *edge.Gateway
	// subnet is for the trial's network. The addresses from loose on follow it, and belong to no network.
	subnet netip.Prefix
	loose  netip.Addr
	// internal lies beyond those, and is for a virtual service behind NAT rules. The default range may be a network of the tenant's.
	internal edge.Range
	// These are zero unless the trial has made its network. egress is its external address, and inside a free one in it.
	network        edge.Ref
	egress, inside netip.Addr
}

// note keeps what a controller would store in Kubernetes.
type note struct{ text string }

func (n *note) Load() string { return n.text }

func (n *note) Store(_ context.Context, text string) error {
	n.text = text
	return nil
}

// tryGateway does on the gateway what the cloud controller and the extension would, and then asks the open questions.
// The load balancer is gone before the network is made, so that one free external address is enough.
func (t *trial) tryGateway(ctx, lifetime context.Context) {
	s := &site{trial: t, gateways: edge.NewGateways(lifetime)}
	if !t.check(ctx, "Find the edge gateway of the class's network", s.find) {
		return
	}
	s.tryLoadBalancer(ctx)
	s.withNetwork(ctx, s.ask)
}

func (s *site) find(ctx context.Context) (err error) {
	defer func() {
		if isSkipped(err) {
			s.leaveOpen(err, gatewayQuestions...)
		}
	}()
	s.gateway, err = s.gateways.OfNetwork(ctx, rest.ClientOf(s.vcd), s.spec.NetworkName)
	if errors.Is(err, rest.ErrInvalid) {
		return skip("load balancers and egress need an NSX-T edge gateway: %v", err)
	} else if err != nil {
		return skipIfForbidden(err, "see the gateway")
	}
	// Whatever is made on a gateway, its NAT rules are read to remove it again.
	if _, err := s.gateway.NATRules(ctx, readcache.Fresh); err != nil {
		return skipIfForbidden(err, "see the gateway's NAT rules")
	}
	networks, err := orgnetwork.Client{VCD: s.gateway.Client(), Gateways: s.gateways, VDCID: s.vdcID}.List(ctx)
	if err != nil {
		return skipIfForbidden(err, "list the org's networks")
	}
	return s.chooseAddresses(networks)
}

func (s *site) chooseAddresses(networks []orgnetwork.Network) error {
	address := spareRange.Addr().As4()
	for third := range 256 {
		address[2] = byte(third)
		block := netip.PrefixFrom(netip.AddrFrom4(address), 24)
		if !slices.ContainsFunc(networks, func(n orgnetwork.Network) bool { return n.CIDR().Overlaps(block) }) {
			host := func(last byte) netip.Addr { return netip.AddrFrom4([4]byte{address[0], address[1], address[2], last}) }
			s.subnet, s.loose, s.internal = netip.PrefixFrom(block.Addr(), 27), host(100), edge.Range{First: host(200), Last: host(250)}
			return nil
		}
	}
	return skip("the org's networks use all of %s, from which the test takes its addresses", spareRange)
}

// needLoadBalancing returns the groups that have room for so many virtual services, or why there is none.
func (s *site) needLoadBalancing(ctx context.Context, services int) (groups []edge.EngineGroup, _ error) {
	state, err := s.gateway.LoadBalancer(ctx, readcache.Retention)
	if err == nil && !state.Enabled {
		return nil, skip("load balancing is not enabled on edge gateway %q; ask your provider", s.gateway.Name)
	}
	if err == nil {
		groups, err = s.gateway.EngineGroups(ctx, readcache.Fresh)
	}
	if err != nil {
		return nil, skipIfForbidden(err, "see the gateway's load balancer")
	}
	groups = slices.DeleteFunc(slices.Clone(groups), func(group edge.EngineGroup) bool { return !group.HasRoom(services) })
	if len(groups) == 0 {
		return nil, skip("no service engine group of edge gateway %q has room for %d more virtual services", s.gateway.Name, services)
	}
	return groups, nil
}

// onGateway words things on the gateway for a person who must delete them.
func (s *site) onGateway(things string) string {
	return fmt.Sprintf("%s on edge gateway %q whose names or descriptions have %s", things, s.gateway.Name, s.id)
}
