package infrastructure

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/orgnetwork"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// ensureSettings brings the pools and the DNS settings of our network to those of the Spec.
func (i Infrastructure) ensureSettings(ctx context.Context, network orgnetwork.Network, status *Status) error {
	spec := i.Spec.Routed
	if name := strings.TrimSpace(spec.Name); name != "" && name != network.Name {
		status.warn("name: the network is named %q, and is not renamed to %q, since classes and vApps go by its name", network.Name, name)
	}
	if len(spec.DNSServers) == 0 {
		status.warn("dnsServers: none is given, so a node cannot resolve names unless its image or its user data names a server")
	}

	addresses := layoutOf(spec.CIDR, spec.DHCP)
	pool := []orgnetwork.Range{orgnetwork.Range(addresses.static)}
	if now := network.IPv4().Pool.Values; !slices.Equal(now, pool) {
		if movable, err := i.makeWayForPool(ctx, network, addresses.static, status); err != nil {
			return err
		} else if !movable {
			pool = now
		}
	}
	// apply reports whether it has changed anything.
	apply := func(subnet *orgnetwork.Subnet) bool {
		disabled := subnet.Enabled != nil && !*subnet.Enabled
		changed := spec.setDNS(subnet) || disabled || !slices.Equal(subnet.Pool.Values, pool)
		subnet.Pool.Values, subnet.Enabled = pool, new(true)
		return changed
	}
	if apply(new(*network.IPv4())) {
		i.tell("Changing the address pool or the DNS settings of network %q", network.Name)
		err := i.networks().Update(ctx, network, func(now *orgnetwork.Network) error {
			if !i.owns(now.Description, networkPurpose) || now.CIDR() != spec.CIDR {
				return rest.Errorf(ErrTaken, "network %q has just lost this cluster's mark, or its subnet", now.Name)
			}
			apply(now.IPv4())
			return nil
		})
		if err != nil {
			return err
		}
		if err := i.networks().Await(ctx, network); err != nil {
			return err
		}
	}

	if !spec.DHCP {
		return nil
	}
	return i.networks().UpdateDHCP(ctx, network, func(service *orgnetwork.DHCP) {
		service.Enabled, service.DNSServers = true, texts(spec.DNSServers)
		service.Pools = []orgnetwork.DHCPPool{{Enabled: new(true), Range: orgnetwork.Range(addresses.dhcp)}}
	})
}

// makeWayForPool reports whether the static pool can become the wanted range without any VM losing its address.
func (i Infrastructure) makeWayForPool(ctx context.Context, network orgnetwork.Network, wanted edge.Range, status *Status) (movable bool, _ error) {
	vms, err := i.networks().VMs(ctx, network)
	if err != nil {
		return false, err
	}
	stranded := slices.DeleteFunc(vms, func(vm orgnetwork.VM) bool {
		address, _ := netip.ParseAddr(vm.Address)
		inPool := slices.ContainsFunc(network.IPv4().Pool.Values, func(r orgnetwork.Range) bool { return edge.Range(r).Contains(address) })
		return !inPool || wanted.Contains(address)
	})
	switch {
	case len(stranded) > 0 && i.Spec.Routed.DHCP:
		return false, rest.Errorf(ErrUnsafeChange, "dhcp: the static pool of network %q would shrink to %s, but these VMs have addresses beyond that: %s; delete them first, or do without DHCP",
			network.Name, wanted, listVMs(stranded))
	case len(stranded) > 0:
		status.warn("somebody has widened the static pool of network %q. It stays so while these VMs have addresses outside %s, which internal load balancers may need: %s",
			network.Name, wanted, listVMs(stranded))
		return false, nil
	case i.Spec.Routed.DHCP:
		return true, i.clearDHCPPools(ctx, network, wanted)
	}

	// Without the right to see DHCP, the user cannot have turned it on. If another has, VCD refuses the overlap itself.
	service, err := i.networks().DHCP(ctx, network)
	switch {
	case rest.IsWithheld(err):
		return true, nil
	case err != nil:
		return false, err
	case service.Enabled:
		// VCD need not know which VMs hold a lease, so only a person can say that none does.
		return false, rest.Errorf(ErrUnsafeChange, "dhcp: network %q has DHCP, and turning it off would take the address from every VM that uses it; "+
			"ask for DHCP again, or deactivate it in VCD once no VM needs it", network.Name)
	}
	return true, i.clearDHCPPools(ctx, network, wanted)
}

// clearDHCPPools removes the DHCP pools that are in the way of the static one.
func (i Infrastructure) clearDHCPPools(ctx context.Context, network orgnetwork.Network, static edge.Range) error {
	return i.networks().UpdateDHCP(ctx, network, func(service *orgnetwork.DHCP) {
		service.Pools = slices.DeleteFunc(service.Pools, func(p orgnetwork.DHCPPool) bool { return overlap(edge.Range(p.Range), static) })
	})
}

// setDNS reports whether the subnet had other settings.
func (r Routed) setDNS(subnet *orgnetwork.Subnet) (changed bool) {
	servers := append(texts(r.DNSServers), "", "")
	changed = subnet.DNSServer1 != servers[0] || subnet.DNSServer2 != servers[1] || subnet.DNSSuffix != r.DNSSuffix
	subnet.DNSServer1, subnet.DNSServer2, subnet.DNSSuffix = servers[0], servers[1], r.DNSSuffix
	return changed
}

func overlap(a, b edge.Range) bool { return a.Contains(b.First) || b.Contains(a.First) }

func texts(addresses []netip.Addr) (all []string) {
	for _, address := range addresses {
		all = append(all, address.String())
	}
	return all
}

func listVMs(vms []orgnetwork.VM) string {
	var all []lookup.Reference
	for _, vm := range vms {
		all = append(all, lookup.Reference{Name: vm.Name, Detail: fmt.Sprintf("(%s) in vApp %q", vm.Address, vm.VApp)})
	}
	return lookup.List(all)
}
