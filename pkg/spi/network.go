package spi

import (
	"context"
	"net"
	"net/netip"
	"strconv"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
)

// Network is a network of a VDC.
type Network struct {
	ID      string
	Name    string
	Subnets []Subnet

	href string
}

// Subnet is what a guest must know beside its own address.
type Subnet struct {
	Prefix    netip.Prefix
	Gateway   netip.Addr
	DNS       []netip.Addr
	DNSSuffix string
}

// Network returns the VDC's network of that name or ID.
func (c *Client) Network(ctx context.Context, vdcID, name string) (*Network, error) {
	return retry(ctx, func() (*Network, error) {
		match, err := c.pickInVDC(ctx, vdcID, "network", name, func(v *VDC) []reference { return v.networks })
		if err != nil {
			return nil, err
		}
		return c.networks.get(ctx, c.pool, match.id(), lookupTTL, func(ctx context.Context) (*Network, error) {
			reply, err := read[types.OrgVDCNetwork](ctx, c, get("/api/network/"+match.id()), "OrgVdcNetwork")
			if err != nil {
				return nil, describe(err, "read network %q", name)
			}
			return newNetwork(reply), sameEntity(match.id(), reply.HREF)
		})
	})
}

func newNetwork(reply *types.OrgVDCNetwork) *Network {
	network := &Network{ID: uuidOf(reply.HREF), Name: reply.Name, href: reply.HREF}
	if reply.Configuration == nil || reply.Configuration.IPScopes == nil {
		return network
	}
	for _, scope := range reply.Configuration.IPScopes.IPScope {
		gateway, err := netip.ParseAddr(scope.Gateway)
		if err != nil {
			continue
		}
		subnet := Subnet{Gateway: gateway, Prefix: netip.PrefixFrom(gateway, prefixLength(scope)).Masked(), DNSSuffix: scope.DNSSuffix}
		for _, server := range []string{scope.DNS1, scope.DNS2} {
			if address, err := netip.ParseAddr(server); err == nil {
				subnet.DNS = append(subnet.DNS, address)
			}
		}
		network.Subnets = append(network.Subnets, subnet)
	}
	return network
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
