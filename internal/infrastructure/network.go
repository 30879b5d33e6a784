package infrastructure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/orgnetwork"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// ownNetworks returns the networks that carry our mark. There is more than one only if somebody has copied it.
func (i Infrastructure) ownNetworks(all []orgnetwork.Network) []orgnetwork.Network {
	return slices.DeleteFunc(slices.Clone(all), func(n orgnetwork.Network) bool { return !i.owns(n.Description, networkPurpose) })
}

// ensureNetwork returns our network once it is realized. It makes one if there is none, or if NSX has given up on the one that there is.
func (i Infrastructure) ensureNetwork(ctx context.Context, gateway *edge.Gateway, all []orgnetwork.Network) (orgnetwork.Network, error) {
	network, err := i.findOrCreate(ctx, gateway, all)
	if !errors.Is(err, edge.ErrRealizationFailed) {
		return network, err
	}
	// VCD refuses this if a vApp is connected to the network, so nothing that works is lost.
	if deleteErr := i.deleteNetwork(ctx, network); deleteErr != nil {
		return network, fmt.Errorf("NSX has failed to realize network %q, and it cannot be made anew: %w", network.Name, deleteErr)
	}
	if all, err = i.networks().List(ctx); err != nil {
		return network, err
	}
	return i.findOrCreate(ctx, gateway, all)
}

func (i Infrastructure) findOrCreate(ctx context.Context, gateway *edge.Gateway, all []orgnetwork.Network) (network orgnetwork.Network, err error) {
	switch own := i.ownNetworks(all); len(own) {
	case 0:
		network, err = i.createNetwork(ctx, gateway, all)
	case 1:
		network, err = own[0], i.checkUnchanged(own[0], gateway)
	default:
		err = rest.Errorf(ErrTaken, "the networks %s all carry this cluster's mark; remove it from the description of each but the one that the nodes use", lookup.List(references(own)))
	}
	if err != nil {
		return network, err
	}
	if network.Status != edge.Realized {
		i.tell("Waiting for NSX to realize network %q", network.Name)
		if err := i.networks().Await(ctx, network); err != nil {
			return network, err
		}
		// The VDC may not have offered the network while it was being made.
		if all, err = i.networks().List(ctx); err != nil {
			return network, err
		}
		network.InVDC = slices.ContainsFunc(all, func(n orgnetwork.Network) bool { return n.ID == network.ID && n.InVDC })
	}
	if !network.InVDC {
		return network, rest.Errorf(rest.ErrInvalid, "network %q belongs to %q, as its edge gateway does, and the cluster's VDC cannot use it; add that VDC to the group", network.Name, network.Owner.Name)
	}
	return network, nil
}

// checkUnchanged refuses what VCD could do only by making a new network.
func (i Infrastructure) checkUnchanged(network orgnetwork.Network, gateway *edge.Gateway) error {
	if wanted := i.Spec.Routed.CIDR; network.CIDR() != wanted {
		return rest.Errorf(ErrUnsafeChange, "cidr: network %q has %s, and cannot be changed to %s, since every node has an address in it; set it back", network.Name, network.CIDR(), wanted)
	}
	switch now := network.Gateway(); now.ID {
	case gateway.ID:
		return nil
	case "":
		return rest.Errorf(ErrUnsafeChange, "somebody has disconnected network %q from its edge gateway; connect it to %q again", network.Name, gateway.Name)
	default:
		return rest.Errorf(ErrUnsafeChange, "edgeGateway: network %q is on %q, and cannot be moved to %q, since its egress and load balancers would stay behind; set it back",
			network.Name, now.Name, gateway.Name)
	}
}

func (i Infrastructure) createNetwork(ctx context.Context, gateway *edge.Gateway, all []orgnetwork.Network) (orgnetwork.Network, error) {
	spec := i.Spec.Routed
	meta := edge.Meta{Name: cmp.Or(strings.TrimSpace(spec.Name), i.nameFor(networkPurpose)), Description: i.Owner.Mark(networkPurpose)}
	if err := i.checkRoom(ctx, gateway, all, meta); err != nil {
		return orgnetwork.Network{}, err
	}
	addresses := layoutOf(spec.CIDR, spec.DHCP)
	subnet := orgnetwork.Subnet{Router: addresses.router.String(), PrefixLength: spec.CIDR.Bits(), Enabled: new(true)}
	subnet.Pool.Values = []orgnetwork.Range{orgnetwork.Range(addresses.static)}
	spec.setDNS(&subnet)

	i.tell("Making network %q on edge gateway %q", meta.Name, gateway.Name)
	network, err := i.networks().Create(ctx, orgnetwork.Routed(meta, gateway, subnet))
	if rest.IsDuplicateName(err) {
		err = rest.Errorf(ErrTaken, "name: a network that is not this cluster's is named %q; choose another name: %v", meta.Name, err)
	}
	return network, err
}

// checkRoom refuses a new network for the reasons that VCD would give less clearly, or not at all.
func (i Infrastructure) checkRoom(ctx context.Context, gateway *edge.Gateway, all []orgnetwork.Network, wanted edge.Meta) error {
	cidr := i.Spec.Routed.CIDR
	if strings.HasPrefix(gateway.Owner.ID, "urn:vcloud:vdc:") && rest.UUIDOf(gateway.Owner.ID) != i.VDCID {
		return rest.Errorf(rest.ErrInvalid, "edgeGateway: %q belongs to VDC %q, so the cluster's VDC could not use a network on it; name a gateway of the cluster's VDC, or of a VDC group",
			gateway.Name, gateway.Owner.Name)
	}
	for _, other := range all {
		if other.InVDC && lookup.SameName(other.Name, wanted.Name) {
			return rest.Errorf(ErrTaken, "name: a network %q exists, and does not carry this cluster's mark; choose another name, or use it as an existing network. "+
				"If it is this cluster's and has lost its description, set that to: %s", other.Name, wanted.Description)
		}
	}
	for _, other := range all {
		if other.Gateway().ID == gateway.ID && other.CIDR().Overlaps(cidr) {
			return rest.Errorf(ErrTaken, "cidr: %s overlaps %s of network %q, which is on the same edge gateway; choose another range", cidr, other.CIDR(), other.Name)
		}
	}

	// A user who makes no load balancers need not have the right to read their settings.
	balancer, err := gateway.LoadBalancer(ctx, readcache.Retention)
	if err != nil && !rest.IsWithheld(err) {
		return err
	}
	if engines, _ := netip.ParsePrefix(balancer.EngineNetwork); balancer.Enabled && engines.Overlaps(cidr) {
		return rest.Errorf(ErrTaken, "cidr: %s overlaps %s, which the load balancer of edge gateway %q uses for its service engines; choose another range", cidr, engines.Masked(), gateway.Name)
	}
	return nil
}

func references(networks []orgnetwork.Network) (all []lookup.Reference) {
	for _, n := range networks {
		all = append(all, lookup.Reference{Name: n.Name, HREF: n.ID})
	}
	return all
}
