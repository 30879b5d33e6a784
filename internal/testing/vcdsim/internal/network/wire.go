package network

import (
	"fmt"
	"net/netip"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
)

const (
	routed   = "NAT_ROUTED"
	isolated = "ISOLATED"
	internal = "INTERNAL"
	// connectionValueSince is the API version that brought connectionTypeValue.
	connectionValueSince = "36.2"
)

// vdcNetwork and the types below it follow the definitions of the same names in VMware's OpenAPI description.
type vdcNetwork struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Status      string `json:"status"`
	NetworkType string `json:"networkType"`
	Subnets     struct {
		Values []subnet `json:"values"`
	} `json:"subnets"`
	Connection   *routerConnection `json:"connection"`
	OwnerRef     *rest.Reference   `json:"ownerRef"`
	OrgVDC       *rest.Reference   `json:"orgVdc"`
	OrgRef       *rest.Reference   `json:"orgRef"`
	Shared       bool              `json:"shared"`
	TotalIPCount int               `json:"totalIpCount"`
	UsedIPCount  int               `json:"usedIpCount"`

	RouteAdvertised bool `json:"routeAdvertised"`
	GuestVLANs      bool `json:"guestVlanTaggingAllowed"`

	// These have no effect here. They are sent, and a client may send them back.
	BackingNetworkType string           `json:"backingNetworkType"`
	ParentNetwork      *rest.Reference  `json:"parentNetworkId"`
	DualSubnet         bool             `json:"enableDualSubnetNetwork"`
	RetainNICResources bool             `json:"retainNicResources"`
	SecurityGroups     []rest.Reference `json:"securityGroups"`
}

type subnet struct {
	Gateway      string `json:"gateway"`
	PrefixLength int    `json:"prefixLength"`
	DNSSuffix    string `json:"dnsSuffix"`
	DNSServer1   string `json:"dnsServer1"`
	DNSServer2   string `json:"dnsServer2"`
	IPRanges     struct {
		Values []ipRange `json:"values"`
	} `json:"ipRanges"`
	Enabled      *bool `json:"enabled"`
	TotalIPCount int   `json:"totalIpCount"`
	UsedIPCount  int   `json:"usedIpCount"`
}

type ipRange struct {
	StartAddress string `json:"startAddress"`
	EndAddress   string `json:"endAddress"`
}

type routerConnection struct {
	RouterRef *rest.Reference `json:"routerRef"`
	Type      string          `json:"connectionType"`
	TypeValue string          `json:"connectionTypeValue,omitempty"`
	Connected *bool           `json:"connected"`
}

func (r *routerConnection) gatewayURN() string {
	if r == nil {
		return ""
	}
	return r.RouterRef.URN()
}

type allocatedAddress struct {
	EntityID       string `json:"entityId"`
	EntityName     string `json:"entityName"`
	VAppName       string `json:"vAppName,omitempty"`
	IPAddress      string `json:"ipAddress"`
	Deployed       bool   `json:"deployed"`
	AllocationType string `json:"allocationType"`
}

// render leaves orgVdc null for a network of a VDC group (vmware/cloud-provider-for-cloud-director#368).
func render(c *rest.Call, n *model.Network) vdcNetwork {
	out := vdcNetwork{
		ID: n.Self.URN, Name: n.Name, Description: n.Description, Status: n.State, NetworkType: isolated,
		OwnerRef: rest.Refer(n.OwnerRef()), OrgRef: rest.Refer(c.World.Org.Ref()), Shared: n.Shared || n.Group != nil,
		TotalIPCount: n.Pools.Size(), UsedIPCount: n.UsedOf(n.Pools), BackingNetworkType: "NSXT_FLEXIBLE_SEGMENT",
		RouteAdvertised: n.RouteAdvertised, GuestVLANs: n.GuestVLANs,
	}
	if n.Group == nil {
		out.OrgVDC = out.OwnerRef
	}
	if n.Edge != nil {
		out.NetworkType, out.Connection = routed, &routerConnection{RouterRef: rest.Refer(n.Edge.Ref()), Type: internal, Connected: new(true)}
		if c.Version >= connectionValueSince {
			out.Connection.TypeValue = internal
		}
	}
	servers := append(Texts(n.DNS), "", "")
	s := subnet{
		Gateway: n.Router.String(), PrefixLength: n.Prefix.Bits(), DNSSuffix: n.DNSSuffix, DNSServer1: servers[0], DNSServer2: servers[1],
		Enabled: new(!n.Disabled), TotalIPCount: out.TotalIPCount, UsedIPCount: out.UsedIPCount,
	}
	for _, r := range n.Pools {
		s.IPRanges.Values = append(s.IPRanges.Values, renderRange(r))
	}
	out.Subnets.Values = []subnet{s}
	return out
}

func renderRange(r model.Range) ipRange { return ipRange{r.First.String(), r.Last.String()} }

// Texts returns the text of each item. It is never nil, so that JSON shows a list.
func Texts[Item fmt.Stringer](items []Item) []string {
	texts := []string{}
	for _, item := range items {
		texts = append(texts, item.String())
	}
	return texts
}

func (s subnet) parse() (model.Subnet, *refusal.Refusal) {
	router, _ := netip.ParseAddr(s.Gateway)
	prefix := netip.PrefixFrom(router, s.PrefixLength).Masked()
	if !router.Is4() || s.PrefixLength < 1 || s.PrefixLength > 30 || !model.HostsOf(prefix).Contains(router) {
		return model.Subnet{}, refusal.Invalid("The gateway %s/%d is not a host's address in an IPv4 subnet.", s.Gateway, s.PrefixLength)
	}
	parsed := model.Subnet{Prefix: prefix, Router: router, DNSSuffix: s.DNSSuffix, Disabled: s.Enabled != nil && !*s.Enabled}
	var refused *refusal.Refusal
	if parsed.DNS, refused = parseServers(s.DNSServer1, s.DNSServer2); refused != nil {
		return parsed, refused
	}
	parsed.Pools, refused = parseRanges(s.IPRanges.Values, parsed)
	return parsed, refused
}

func parseServers(texts ...string) (servers []netip.Addr, _ *refusal.Refusal) {
	for _, text := range texts {
		if server, _ := netip.ParseAddr(text); server.Is4() {
			servers = append(servers, server)
		} else if text != "" {
			return nil, refusal.Invalid("The DNS server %q is not an IPv4 address.", text)
		}
	}
	return servers, nil
}

// parseRanges reads the ranges of a pool. Each must lie in the subnet, apart from the router and from the others.
func parseRanges(given []ipRange, in model.Subnet) (ranges model.Ranges, _ *refusal.Refusal) {
	hosts := model.HostsOf(in.Prefix)
	for _, text := range given {
		var r model.Range
		r.First, _ = netip.ParseAddr(text.StartAddress)
		r.Last, _ = netip.ParseAddr(text.EndAddress)
		if !hosts.Contains(r.First) || !hosts.Contains(r.Last) || r.Last.Less(r.First) {
			return nil, refusal.Invalid("The IP range %s-%s is not a range of the subnet %s.", text.StartAddress, text.EndAddress, in.Prefix)
		}
		if r.Contains(in.Router) || ranges.Overlaps(r) {
			return nil, refusal.Invalid("The IP range %s overlaps the gateway's address or another range.", r)
		}
		ranges = append(ranges, r)
	}
	return ranges, nil
}
