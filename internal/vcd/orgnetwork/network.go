package orgnetwork

import (
	"net/netip"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

// Network is an org VDC network. The JSON tags are VCD's.
type Network struct {
	edge.Meta
	Status edge.Status `json:"status,omitempty"`
	// Type is NAT_ROUTED for a network behind an edge gateway. VCD has others, such as ISOLATED and DIRECT.
	Type string `json:"networkType"`
	// Owner is a VDC or a VDC group.
	Owner      edge.Ref     `json:"ownerRef"`
	Connection *Connection  `json:"connection,omitempty"`
	Subnets    List[Subnet] `json:"subnets"`

	// InVDC says that the Client's VDC can use the network. Only List sets it.
	InVDC bool `json:"-"`
}

// List is the form in which VCD wraps a list inside an object.
type List[T any] struct {
	Values []T `json:"values"`
}

// Connection ties a routed network to its gateway.
type Connection struct {
	Gateway edge.Ref `json:"routerRef"`
	Type    string   `json:"connectionTypeValue,omitempty"`
}

// Subnet is one subnet of a network. A network has a second one only for IPv6.
type Subnet struct {
	// Router is the default gateway's address.
	Router       string `json:"gateway"`
	PrefixLength int    `json:"prefixLength"`
	DNSServer1   string `json:"dnsServer1"`
	DNSServer2   string `json:"dnsServer2"`
	DNSSuffix    string `json:"dnsSuffix"`
	// Pool is the static pool, from which VCD gives VMs their addresses.
	Pool List[Range] `json:"ipRanges"`
	// Enabled is nil if VCD does not say, which means true.
	Enabled *bool `json:"enabled,omitempty"`
}

// Range is a run of addresses that includes both its ends.
type Range struct {
	First netip.Addr `json:"startAddress"`
	Last  netip.Addr `json:"endAddress"`
}

// Routed returns a network behind the gateway, as Create takes it. It belongs to the gateway's owner, since VCD allows no other.
func Routed(meta edge.Meta, gateway *edge.Gateway, subnet Subnet) Network {
	return Network{
		Meta: meta, Type: "NAT_ROUTED", Owner: gateway.Owner,
		Connection: &Connection{Gateway: gateway.Ref(), Type: "INTERNAL"}, Subnets: List[Subnet]{[]Subnet{subnet}},
	}
}

// Gateway returns the edge gateway that routes the network. Its ID is empty if there is none.
func (n Network) Gateway() edge.Ref {
	if n.Connection == nil {
		return edge.Ref{}
	}
	return n.Connection.Gateway
}

// IPv4 returns the network's IPv4 subnet, or nil. Changing it changes the network.
func (n Network) IPv4() *Subnet {
	for i, subnet := range n.Subnets.Values {
		if subnet.Prefix().Addr().Is4() {
			return &n.Subnets.Values[i]
		}
	}
	return nil
}

// CIDR returns the prefix of the IPv4 subnet. It is invalid if there is none.
func (n Network) CIDR() netip.Prefix {
	if subnet := n.IPv4(); subnet != nil {
		return subnet.Prefix()
	}
	return netip.Prefix{}
}

// Prefix returns the subnet's prefix. It is invalid if VCD shows no router.
func (s Subnet) Prefix() netip.Prefix {
	router, _ := netip.ParseAddr(s.Router)
	return netip.PrefixFrom(router, s.PrefixLength).Masked()
}

// DHCP is the DHCP service of a network.
type DHCP struct {
	Enabled bool `json:"enabled"`
	// Mode is EDGE, NETWORK or RELAY, and cannot change once it is set. VCD takes EDGE if it is empty.
	Mode string `json:"mode,omitempty"`
	// Address is the server's own, in the mode NETWORK.
	Address string `json:"ipAddress,omitempty"`
	// LeaseSeconds is zero for VCD's default, which is a day.
	LeaseSeconds int64      `json:"leaseTime,omitempty"`
	Pools        []DHCPPool `json:"dhcpPools"`
	DNSServers   []string   `json:"dnsServers,omitempty"`
}

// DHCPPool is one range from which DHCP gives addresses.
type DHCPPool struct {
	Enabled *bool `json:"enabled,omitempty"`
	Range   Range `json:"ipRange"`
}

// VM is a virtual machine that has an address on a network.
type VM struct {
	Name    string `json:"entityName"`
	VApp    string `json:"vAppName"`
	Address string `json:"ipAddress"`
}
