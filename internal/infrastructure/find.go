package infrastructure

import (
	"context"
	"errors"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/externalip"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/orgnetwork"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// Find returns what VCD shows now, be it half made or nothing at all. It changes nothing.
func (i Infrastructure) Find(ctx context.Context) (*Status, error) {
	networks, err := i.networks().List(ctx)
	if err != nil {
		return nil, err
	}
	status := new(Status)
	if !i.mayHaveEgress(networks) {
		return status, i.useExisting(ctx, networks, status)
	}
	gateways, err := i.gatewaysToSearch(ctx, networks)
	if err != nil {
		return nil, err
	}
	return status, i.describeOwn(ctx, i.ownNetworks(networks), gateways, status)
}

// mayHaveEgress is false for a cluster on somebody else's network, whose user may lack the rights to look for one.
func (i Infrastructure) mayHaveEgress(networks []orgnetwork.Network) bool {
	return i.Spec.Existing == "" || i.Spec.Routed != nil || len(i.ownNetworks(networks)) > 0
}

// describeOwn fills in the status from our networks, and from what the gateways hold of our egress.
func (i Infrastructure) describeOwn(ctx context.Context, own []orgnetwork.Network, gateways []*edge.Gateway, status *Status) error {
	add := func(object Object) {
		// Gateways share the allocations of an IP Space, and port profiles.
		if !slices.Contains(status.Objects, object) {
			status.Objects = append(status.Objects, object)
		}
	}
	for _, network := range own {
		add(Object{Kind: "network", Name: network.Name, ID: network.ID})
	}
	if len(own) > 0 {
		status.setNetwork(own[0])
	}
	if status.CIDR.IsValid() && status.CIDR.Bits() <= maxPrefixLength {
		status.InternalRange = layoutOf(status.CIDR, false).internal
	}

	for _, gateway := range gateways {
		rules, err := gateway.NATRules(ctx, maxAge)
		if err != nil {
			return err
		}
		if gateway.ID == status.EdgeGateway.ID && status.CIDR.IsValid() {
			status.Egress = egressOf(rules, status.CIDR)
		}
		for _, rule := range rules {
			if i.owns(rule.Description, egressPurpose) {
				add(Object{Kind: "NAT rule", Name: rule.Name, ID: rule.ID})
			}
		}

		note := i.Note
		if len(gateways) > 1 {
			note = nil // A gateway refuses a note about an IP Space that it lacks.
		}
		addresses, err := externalip.New(gateway, i.Owner).Find(ctx, egressPurpose, note, maxAge)
		if err != nil {
			return err
		}
		for _, address := range addresses {
			if address.AllocationID != "" {
				add(Object{Kind: "IP allocation", Name: address.IP.String(), ID: address.AllocationID})
			}
		}

		objects, err := i.firewall(gateway).List(ctx)
		if err != nil {
			return err
		}
		for _, object := range objects {
			if object.Purpose.Same(egressPurpose) {
				add(Object{Kind: string(object.Kind), Name: object.Name, ID: object.ID})
			}
		}
	}
	return nil
}

// gatewaysToSearch returns the gateways on which the cluster can have something: that of its network or, if that
// has gone, the one that the Spec names. If neither leads to one, it returns all.
func (i Infrastructure) gatewaysToSearch(ctx context.Context, networks []orgnetwork.Network) (gateways []*edge.Gateway, _ error) {
	var names []string
	for _, network := range i.ownNetworks(networks) {
		names = append(names, network.Gateway().ID)
	}
	if len(names) == 0 && i.Spec.Routed != nil {
		names = append(names, i.Spec.Routed.EdgeGateway)
	} else if existing, err := i.pickExisting(networks); len(names) == 0 && err == nil {
		if existing.Gateway().ID == "" {
			return nil, nil
		}
		names = append(names, existing.Gateway().ID)
	}

	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		gateway, err := i.Gateways.ByName(ctx, rest.ClientOf(i.VCD), name)
		if errors.Is(err, rest.ErrInvalid) {
			gateways = nil
			break
		} else if err != nil {
			return nil, err
		}
		gateways = append(gateways, gateway)
	}
	if len(gateways) == 0 {
		return i.Gateways.All(ctx, rest.ClientOf(i.VCD))
	}
	return gateways, nil
}

// pickExisting returns the network that the Spec names, out of those that the VDC can use.
func (i Infrastructure) pickExisting(all []orgnetwork.Network) (orgnetwork.Network, error) {
	usable := slices.DeleteFunc(slices.Clone(all), func(n orgnetwork.Network) bool { return !n.InVDC })
	picked, err := lookup.Pick("network", i.Spec.Existing, references(usable))
	if err != nil {
		return orgnetwork.Network{}, rest.Wrap(err, "find the network in the cluster's VDC")
	}
	return usable[slices.IndexFunc(usable, func(n orgnetwork.Network) bool { return n.ID == picked.HREF })], nil
}

// useExisting fills in the status from the network that the Spec names.
func (i Infrastructure) useExisting(ctx context.Context, all []orgnetwork.Network, status *Status) error {
	network, err := i.pickExisting(all)
	if err != nil {
		return err
	}
	if own := i.ownNetworks(all); len(own) > 0 && own[0].ID != network.ID {
		return rest.Errorf(ErrUnsafeChange, "the cluster has its own network %q, and cannot move to %q, since its nodes would stay behind; set it back", own[0].Name, network.Name)
	}
	status.setNetwork(network)
	if network.Status != edge.Realized && network.Status != "" {
		status.warn("network %q is %s, so VCD may not connect a VM to it", network.Name, rest.Scrub(string(network.Status)))
	}
	if status.EdgeGateway.ID == "" || !status.CIDR.IsValid() {
		status.warn("network %q is no routed IPv4 network, so its egress address is not known, and it can have no load balancers", network.Name)
		return nil
	}

	var rules []edge.NATRule
	gateway, err := i.Gateways.ByName(ctx, rest.ClientOf(i.VCD), status.EdgeGateway.ID)
	if err == nil {
		rules, err = gateway.NATRules(ctx, maxAge)
	}
	// A gateway that the user may not see is missing from the list, which gives an ErrInvalid.
	if rest.IsWithheld(err) || errors.Is(err, rest.ErrInvalid) {
		status.warn("the egress address is not known; to learn it, the user needs the rights Organization vDC Gateway: View and View NAT: %v", err)
		return nil
	} else if err != nil {
		return err
	}
	if status.Egress = egressOf(rules, status.CIDR); len(status.Egress) == 0 {
		status.warn("no SNAT rule on edge gateway %q covers %s, so the nodes reach the outside only if the provider routes that range, or through a proxy", gateway.Name, status.CIDR)
	}
	return nil
}
