package spi

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// Network is a network of a VDC.
type Network struct {
	ID      string
	Name    string
	Subnets []Subnet

	href string
	// staticSubnets holds the subnets from which VCD assigns addresses.
	staticSubnets []Subnet
	// disabled is true if every subnet is disabled.
	disabled   bool
	unfinished bool
	isolated   bool
}

// Subnet is what a guest must know beside its own address.
type Subnet struct {
	Prefix netip.Prefix
	// Gateway is invalid if the subnet has none.
	Gateway   netip.Addr
	DNS       []netip.Addr
	DNSSuffix string
}

// Network returns the VDC's network of that name or ID.
func (c *Client) Network(ctx context.Context, vdcID, name string) (*Network, error) {
	return rest.Retry(ctx, func() (*Network, error) {
		match, err := c.pickInVDC(ctx, vdcID, "network", name, func(v *VDC) []lookup.Reference { return v.networks })
		if err != nil {
			return nil, err
		}
		return c.networks.Get(ctx, c.pool.lifetime, match.ID(), lookupTTL, func(ctx context.Context) (*Network, error) {
			reply, err := rest.Read[networkReply](ctx, c.rest, rest.Get("/api/network/"+match.ID()), "OrgVdcNetwork")
			if err != nil {
				return nil, rest.Wrap(err, "read network %q", name)
			}
			return newNetwork(reply), rest.CheckSameEntity(match.ID(), reply.HREF)
		})
	})
}

// networkReply stands in for the SDK's type, which takes a subnet to be disabled if VCD does not say that it is enabled.
type networkReply struct {
	HREF      string `xml:"href,attr"`
	Name      string `xml:"name,attr"`
	Status    *int   `xml:"status,attr"`
	FenceMode string `xml:"Configuration>FenceMode"`
	Scopes    []struct {
		types.IPScope
		IsEnabled *bool
	} `xml:"Configuration>IpScopes>IpScope"`
}

func newNetwork(reply *networkReply) *Network {
	network := &Network{
		ID: rest.UUIDOf(reply.HREF), Name: reply.Name, href: reply.HREF,
		unfinished: reply.Status != nil && *reply.Status <= statusUnresolved,
		isolated:   reply.FenceMode == types.FenceModeIsolated,
		disabled:   len(reply.Scopes) > 0,
	}
	for _, scope := range reply.Scopes {
		enabled := scope.IsEnabled == nil || *scope.IsEnabled
		network.disabled = network.disabled && !enabled
		subnet, hasPool := subnetOf(&scope.IPScope)
		if !subnet.Prefix.IsValid() {
			continue
		}
		network.Subnets = append(network.Subnets, subnet)
		if enabled && hasPool {
			network.staticSubnets = append(network.staticSubnets, subnet)
		}
	}
	return network
}

// subnetOf reads a subnet. It derives the prefix from the gateway or, if there is none, from the static pool.
func subnetOf(scope *types.IPScope) (subnet Subnet, hasPool bool) {
	subnet.DNSSuffix = scope.DNSSuffix
	subnet.Gateway, _ = netip.ParseAddr(scope.Gateway)
	addressInSubnet := subnet.Gateway
	hasPool = scope.IPRanges != nil && len(scope.IPRanges.IPRange) > 0
	if hasPool && !addressInSubnet.IsValid() {
		addressInSubnet, _ = netip.ParseAddr(scope.IPRanges.IPRange[0].StartAddress)
	}
	subnet.Prefix = netip.PrefixFrom(addressInSubnet, prefixLength(scope)).Masked()
	for _, server := range []string{scope.DNS1, scope.DNS2} {
		if address, err := netip.ParseAddr(server); err == nil {
			subnet.DNS = append(subnet.DNS, address)
		}
	}
	return subnet, hasPool
}

// Lacks returns a warning for each thing that a guest would lack on the NIC's network. Only the primary NIC needs
// a gateway and DNS. None of this stops a clone, since an image or its user data may bring routes and servers of its own.
func (r NICRequest) Lacks(primary bool) (warnings []string) {
	n := r.Network
	warnIf := func(lacking bool, warning string) {
		if lacking {
			warnings = append(warnings, fmt.Sprintf("network %q %s", n.Name, warning))
		}
	}
	warnIf(primary && n.isolated, "is isolated, so a node reaches only what is on it, unless a VM there routes for it")
	if r.DHCP {
		return warnings
	}
	warnIf(len(n.staticSubnets) == 0, "has no static pool, so VCD has no address to assign; add one, or use ipMode DHCP")
	warnIf(primary && slices.ContainsFunc(n.staticSubnets, func(s Subnet) bool { return !s.Gateway.IsValid() }),
		"has a subnet with no gateway, so a node there gets no default route; set one in VCD, or make another NIC the primary one")
	warnIf(primary && slices.ContainsFunc(n.staticSubnets, func(s Subnet) bool { return len(s.DNS) == 0 }),
		"has a subnet with no DNS server, so a node there cannot resolve names; set one in VCD, or in the user data")
	return warnings
}

// prefixLength returns -1, which makes an invalid prefix, if VCD gives neither form.
func prefixLength(scope *types.IPScope) int {
	if length, err := strconv.Atoi(scope.SubnetPrefixLength); err == nil {
		return length
	}
	if length, bits := net.IPMask(net.ParseIP(scope.Netmask).To4()).Size(); bits != 0 {
		return length
	}
	return -1
}

// CheckNIC returns an ErrInvalid if the NIC's network cannot serve it. It costs no request.
func (c *Client) CheckNIC(nic NICRequest) error {
	var err error
	switch n := nic.Network; {
	case n.unfinished:
		err = rest.Errorf(ErrInvalid, "network %q is not completely created; wait for it, or have it made again", n.Name)
	case nic.DHCP: // The subnets matter only for a static address.
	case len(n.Subnets) == 0:
		err = rest.Errorf(ErrInvalid, "VCD shows no subnet for network %q, so a guest cannot be given a static address; use ipMode DHCP", n.Name)
	case n.disabled:
		err = rest.Errorf(ErrInvalid, "every subnet of network %q is disabled, so VCD assigns no address on it; have one enabled, or use another network", n.Name)
	}
	if err != nil {
		// Drop the cached network, so that the next lookup sees it once it has been mended.
		c.networks.ForgetIf(nic.Network.ID, func(kept *Network) bool { return kept == nic.Network })
	}
	return err
}
