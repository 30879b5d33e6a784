package network

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
)

// The modes, the default and the limits are those of VdcNetworkDhcpConfig in VMware's OpenAPI description.
const (
	ModeEdge    = "EDGE"
	modeNetwork = "NETWORK"

	DefaultLeaseSeconds = 86400
	minLeaseSeconds     = 60
	maxDNSServers       = 2
	dnsServersSince     = "36.1"
)

var opDHCP = model.Operation{Name: "orgVdcNetworkDhcpUpdate", Code: "ORG_VDC_NETWORK_DHCP_UPDATE", Duration: model.GatewayTime}

type dhcpConfig struct {
	Enabled    *bool      `json:"enabled"`
	Mode       *string    `json:"mode"`
	IPAddress  *string    `json:"ipAddress"`
	LeaseTime  *int64     `json:"leaseTime"`
	Pools      []dhcpPool `json:"dhcpPools"`
	DNSServers []string   `json:"dnsServers,omitempty"`
}

type dhcpPool struct {
	Enabled *bool   `json:"enabled"`
	IPRange ipRange `json:"ipRange"`
	// These two are for NSX-V, and have no effect.
	MaxLeaseTime     *int `json:"maxLeaseTime"`
	DefaultLeaseTime *int `json:"defaultLeaseTime"`
}

func getDHCP(c *rest.Call, n *model.Network) (rest.Reply, *refusal.Refusal) {
	out := dhcpConfig{Enabled: new(false)}
	if d := n.DHCP; d != nil {
		out = dhcpConfig{Enabled: &d.Enabled, Mode: &d.Mode, LeaseTime: &d.LeaseSeconds}
		for _, r := range d.Pools {
			out.Pools = append(out.Pools, dhcpPool{Enabled: new(true), IPRange: renderRange(r)})
		}
		if d.Address.IsValid() {
			out.IPAddress = new(d.Address.String())
		}
		if c.Version >= dnsServersSince {
			out.DNSServers = Texts(d.DNS)
		}
	}
	return rest.JSONReply(http.StatusOK, out), nil
}

func setDHCP(c *rest.Call, n *model.Network, body dhcpConfig) (rest.Reply, *refusal.Refusal) {
	wanted, refused := body.parse(n, c.Version)
	if refused != nil {
		return rest.Reply{}, refused
	}
	switch {
	case n.Unfinished():
		refused = refusal.BadRequest(`The network "%s" is not realized.`, n.Name)
	case n.DHCP != nil && n.DHCP.Mode != wanted.Mode:
		refused = refusal.BadRequest("The mode of a DHCP service cannot be changed.")
	case slices.ContainsFunc(wanted.Pools, n.Pools.Overlaps):
		refused = refusal.BadRequest("A DHCP pool overlaps with the static IP pool.")
	}
	return changeDHCP(c, n, wanted, refused)
}

func removeDHCP(c *rest.Call, n *model.Network) (rest.Reply, *refusal.Refusal) {
	return changeDHCP(c, n, nil, nil)
}

func changeDHCP(c *rest.Call, n *model.Network, wanted *model.DHCP, refused *refusal.Refusal) (rest.Reply, *refusal.Refusal) {
	w, change := c.World, changeOf(opDHCP, n)
	change.Refused = refused
	change.Effect = func(*model.Task) *refusal.Refusal {
		w.SetDHCP(n, wanted)
		return nil
	}
	return c.StartChange(change)
}

func (body dhcpConfig) parse(n *model.Network, version string) (d *model.DHCP, refused *refusal.Refusal) {
	d = &model.DHCP{
		Enabled: *cmp.Or(body.Enabled, new(true)), Mode: *cmp.Or(body.Mode, new(ModeEdge)), LeaseSeconds: *cmp.Or(body.LeaseTime, new(int64(DefaultLeaseSeconds))),
	}
	d.Address, _ = netip.ParseAddr(*cmp.Or(body.IPAddress, new("")))
	switch {
	case d.Mode != ModeEdge && d.Mode != modeNetwork:
		return nil, refusal.Invalid("The DHCP mode %q is unknown or not simulated.", d.Mode)
	case d.Mode == ModeEdge && n.Edge == nil:
		return nil, refusal.Invalid("The DHCP mode EDGE needs a routed network.")
	case d.Mode == modeNetwork && !n.Prefix.Contains(d.Address):
		return nil, refusal.Invalid("The DHCP mode NETWORK needs an ipAddress in the subnet.")
	case d.LeaseSeconds < minLeaseSeconds:
		return nil, refusal.Invalid("The lease time must be at least %d seconds.", minLeaseSeconds)
	case len(body.DNSServers) > maxDNSServers:
		return nil, refusal.Invalid("A DHCP service has at most %d DNS servers.", maxDNSServers)
	case len(body.DNSServers) > 0 && version < dnsServersSince:
		return nil, refusal.Invalid("The field dnsServers needs API version %s.", dnsServersSince)
	}
	if d.DNS, refused = parseServers(body.DNSServers...); refused != nil {
		return nil, refused
	}
	var ranges []ipRange
	for _, pool := range body.Pools {
		if pool.Enabled != nil && !*pool.Enabled {
			return nil, refusal.Invalid("A disabled DHCP pool is not simulated.")
		}
		ranges = append(ranges, pool.IPRange)
	}
	d.Pools, refused = parseRanges(ranges, n.Subnet)
	return d, refused
}
