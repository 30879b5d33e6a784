package infrastructure

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

const (
	// A /27 leaves 25 addresses for nodes.
	minPrefixLength, maxPrefixLength = 8, 27
	maxDNSServers                    = 2
	maxNameLength                    = 128
)

// Spec is the wanted infrastructure. Exactly one of Existing and Routed is set.
type Spec struct {
	// Existing is the name or the ID of a network that somebody else looks after. Neither it nor its gateway is changed.
	Existing string
	Routed   *Routed
	// NoLoadBalancers says that the cluster cannot have any, so that Delete needs no right to look for them.
	NoLoadBalancers bool
}

// Routed is a network that is made for the cluster.
type Routed struct {
	// Name is used only when the network is made, since classes and vApps go by it. If it is empty, one is derived from the owner.
	Name string
	// EdgeGateway is a name or an ID. Neither it nor CIDR can change.
	EdgeGateway string
	CIDR        netip.Prefix
	// DNSServers are at most two. A change of them or of DNSSuffix reaches new VMs, and the others only by DHCP.
	DNSServers []netip.Addr
	DNSSuffix  string
	// DHCP gives most addresses to the gateway's DHCP service, instead of to the static pool. It cannot be turned off again.
	DHCP bool

	// EgressAddress is the external address for SNAT. Without one, the cluster keeps the one that it has, or gets a free one.
	EgressAddress netip.Addr
	// IPSpace names the IP Space to allocate from. If it is empty, a public one of the gateway's is used.
	IPSpace string
	// ReplaceFirewallRules allows a rule to be added by replacing the gateway's whole list, where VCD has no other way.
	ReplaceFirewallRules bool
}

// Validate returns an ErrInvalid that names all that is wrong with the Spec. It does not call VCD.
func (s Spec) Validate() error {
	var problems []string
	switch existing := strings.TrimSpace(s.Existing) != ""; {
	case existing && s.Routed != nil:
		problems = []string{"both an existing network and one to be made are given; choose one"}
	case s.Routed != nil:
		problems = s.Routed.problems()
	case !existing:
		problems = []string{"no network is given; name an existing one, or the edge gateway and the CIDR of one to be made"}
	}
	if len(problems) == 0 {
		return nil
	}
	return rest.Errorf(rest.ErrInvalid, "%s", strings.Join(problems, "; "))
}

func (r Routed) problems() (problems []string) {
	add := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	if len(r.Name) > maxNameLength {
		add("name: has %d characters, and VCD allows %d", len(r.Name), maxNameLength)
	}
	if strings.TrimSpace(r.EdgeGateway) == "" {
		add("edgeGateway: is required for a network that is to be made")
	}
	switch cidr := r.CIDR; {
	case !cidr.IsValid():
		add("cidr: is required for a network that is to be made")
	case !isUnicastIPv4(cidr.Addr()):
		add("cidr: %s is no range of IPv4 unicast addresses", cidr)
	case cidr.Bits() < minPrefixLength || cidr.Bits() > maxPrefixLength:
		add("cidr: %s must be from a /%d to a /%d", cidr, minPrefixLength, maxPrefixLength)
	case cidr != cidr.Masked():
		add("cidr: %s does not begin at its network's first address; write %s", cidr, cidr.Masked())
	}
	if len(r.DNSServers) > maxDNSServers {
		add("dnsServers: has %d entries, and VCD takes %d", len(r.DNSServers), maxDNSServers)
	}
	for _, server := range r.DNSServers {
		if !server.Is4() || server.IsUnspecified() {
			add("dnsServers: %s is no IPv4 address of a server", server)
		}
	}
	if r.DNSSuffix != "" && len(validation.IsDNS1123Subdomain(strings.ToLower(r.DNSSuffix))) > 0 {
		add("dnsSuffix: %q is no domain name, such as example.com", r.DNSSuffix)
	}
	if r.EgressAddress.IsValid() && !isUnicastIPv4(r.EgressAddress) {
		add("egressAddress: %s is no IPv4 unicast address", r.EgressAddress)
	}
	return problems
}

func isUnicastIPv4(address netip.Addr) bool { return address.Is4() && address.IsGlobalUnicast() }

// layout divides the addresses of a network. Networks that exist were made by it, so a change would move their pools.
type layout struct {
	router netip.Addr
	// dhcp is zero without DHCP.
	static, dhcp, internal edge.Range
}

// layoutOf gives the first address to the router, and the last sixteenth to internal load balancers, though at least 4 and at most
// 256 addresses. The rest is the static pool. With DHCP, that keeps only as many, for VMs such as a bastion.
func layoutOf(cidr netip.Prefix, dhcp bool) layout {
	first, size := binary.BigEndian.Uint32(cidr.Addr().AsSlice()), uint32(1)<<(32-cidr.Bits())
	host := func(number uint32) netip.Addr {
		return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, first+number)))
	}
	share, broadcast := min(max(size/16, 4), 256), size-1
	lastOfNodes := host(broadcast - share - 1)

	l := layout{
		router:   host(1),
		static:   edge.Range{First: host(2), Last: lastOfNodes},
		internal: edge.Range{First: lastOfNodes.Next(), Last: host(broadcast - 1)},
	}
	if dhcp {
		l.static.Last = host(1 + share)
		l.dhcp = edge.Range{First: l.static.Last.Next(), Last: lastOfNodes}
	}
	return l
}
