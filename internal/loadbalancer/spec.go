package loadbalancer

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/externalip"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

// Spec is the wanted state of one load balancer.
type Spec struct {
	// Purpose says whose load balancer it is. Its Use and Key find it again, and its Part must be empty.
	Purpose owner.Purpose
	Ports   []Port
	Members Members

	// Address is the address that the user asks for. Without one, a load balancer keeps the address that it has, or gets a free one.
	Address netip.Addr
	// FormerAddress is the address that users know, such as that in a Service's status. A load balancer
	// whose parts have been removed by hand gets it again, if it is still free.
	FormerAddress netip.Addr
	// Internal asks for an address of Settings.InternalRange, which only the networks behind the gateway reach.
	// An Address in that range implies it.
	Internal bool
	// SourceRanges are the only clients that may connect. If there are none, anybody may.
	SourceRanges []netip.Prefix

	// IPSpace and ServiceEngineGroup overrule those of the Settings. They move nothing that exists.
	IPSpace, ServiceEngineGroup string

	// Predecessor describes what one of VMware's controllers may have made for the same purpose. It may be nil.
	Predecessor *Predecessor
	// Note remembers an address while it is being allocated from an IP Space. Without one, a crash can leak that address.
	Note Note
	// Waiting is told, in a sentence, about a wait that may be long. It may be nil.
	Waiting func(what string)
}

// restricted reports whether some clients must be kept out.
func (s Spec) restricted() bool {
	anybody := func(p netip.Prefix) bool { return p.Addr().Is4() && p.Bits() == 0 }
	return len(s.SourceRanges) > 0 && !slices.ContainsFunc(s.SourceRanges, anybody)
}

// sources returns the SourceRanges that can apply, since a load balancer has only an IPv4 address.
func (s Spec) sources() []netip.Prefix {
	return slices.DeleteFunc(slices.Clone(s.SourceRanges), func(p netip.Prefix) bool { return !p.IsValid() || !p.Addr().Is4() })
}

// Port is one port of a load balancer. In VCD it has a virtual service and a pool of its own.
type Port struct {
	// Name is the name of a Service's port. With it, a port whose numbers have changed is recognised, and so are the objects of a Predecessor.
	Name     string
	Protocol Protocol
	Port     int32
	// MemberPort is the port at which the members listen, such as a node port.
	MemberPort int32
	// Profile is ProfileL4 if it is empty.
	Profile Profile
	// Certificate is the alias of a certificate in the org's library. ProfileL4TLS and ProfileHTTPS need one.
	Certificate string
}

// String returns the port as Kubernetes shows it, such as 443/TCP.
func (p Port) String() string { return fmt.Sprintf("%d/%s", p.Port, p.Protocol) }

func (p Port) endsTLS() bool { return p.Profile == ProfileL4TLS || p.Profile == ProfileHTTPS }

// Protocol has the values of Kubernetes. Ensure refuses any but these two.
type Protocol string

// These are the protocols that VCD can balance.
const (
	TCP Protocol = "TCP"
	UDP Protocol = "UDP"
)

// Profile is VCD's application profile, which says how much of the traffic the load balancer understands.
type Profile string

const (
	// ProfileL4 passes connections on as they are. It is the only profile for UDP.
	ProfileL4 Profile = "L4"
	// ProfileL4TLS ends TLS, and passes on what is in it.
	ProfileL4TLS Profile = "L4_TLS"
	// ProfileHTTP passes on HTTP requests.
	ProfileHTTP Profile = "HTTP"
	// ProfileHTTPS ends TLS, and passes on the HTTP requests in it.
	ProfileHTTPS Profile = "HTTPS"
)

// Members are the machines to which a load balancer leads.
type Members struct {
	Addresses []netip.Addr
	// AllNodes says that the Addresses are all the nodes that take traffic, as for a Service with the policy Cluster.
	// The pools then name the shared node set, where VCD allows that. Once SetNodes has been called, its
	// addresses overrule these, so that a slow caller cannot bring back a node that has left.
	AllNodes bool
	// ClientAffinity sends all connections from one address to the same member.
	ClientAffinity bool
}

// Predecessor names the objects that VMware's cloud controller has made for a load balancer.
// They have no marks, so they are taken over only if they have exactly these names and lead from the Address.
//
// VMware's names lack the namespace. If two Services of one name show the same address, give neither a Predecessor.
type Predecessor struct {
	// VirtualServicePrefix and PoolPrefix are the names without the hyphen and the port's name at their end.
	VirtualServicePrefix, PoolPrefix string
	// Allocation is the description of the address's allocation in an IP Space.
	Allocation string
	// Address is the one that users know, such as that in a Service's status. It is zero if there is none.
	Address netip.Addr
}

// Note is a text that the caller keeps for one load balancer, where a restart does not lose it: in an annotation, for example.
type Note = externalip.Note

// Settings are what all load balancers of a cluster have in common. The zero value works on most gateways.
type Settings struct {
	// ServiceEngineGroup names the group for new virtual services. If it is empty, any of the gateway's that has room is used.
	ServiceEngineGroup string
	// IPSpace names the IP Space for new addresses. If it is empty, any public one of the gateway's is used.
	IPSpace string
	// AddressRange confines the external addresses that are chosen. The zero value allows all.
	AddressRange netip.Prefix
	// InternalRange holds the addresses of internal load balancers, and those behind DNAT rules. The zero value stands for DefaultInternalRange.
	InternalRange Range
	// AlwaysDNAT puts each new load balancer behind DNAT rules, as VMware's setting oneArm does. Otherwise they are used only where they are needed.
	AlwaysDNAT bool
	// ReplaceFirewallList allows a rule to be added by replacing the gateway's whole list, where VCD has no other way.
	ReplaceFirewallList bool
	// ReplaceFirewallListKey is the key with which the user sets that, for messages. It may be empty.
	ReplaceFirewallListKey string
}

func (s Settings) internalRange() Range {
	if !s.InternalRange.First.IsValid() {
		return DefaultInternalRange()
	}
	return s.InternalRange
}

// IsInternal reports whether the Spec asks for a load balancer that nobody reaches from outside.
func (s Settings) IsInternal(spec Spec) bool {
	return spec.Internal || s.internalRange().Contains(spec.Address)
}

// Range is a run of addresses that includes both its ends.
type Range = edge.Range

// DefaultInternalRange returns the range that VMware's controllers use too, so sites already keep it free.
func DefaultInternalRange() Range {
	return Range{First: netip.AddrFrom4([4]byte{192, 168, 8, 2}), Last: netip.AddrFrom4([4]byte{192, 168, 8, 100})}
}

// LoadBalancer is what VCD shows of one of the cluster's load balancers.
type LoadBalancer struct {
	// Purpose has no Part.
	Purpose owner.Purpose
	// Address is the one that clients connect to. It is zero if a half-made load balancer has none yet.
	Address netip.Addr
	// Ports are those that have a virtual service, in the order of their numbers.
	Ports []PortStatus
	// Objects are all its parts in VCD.
	Objects []Object
	// Warnings are what the user should know about a load balancer that works. Only Ensure gives them.
	Warnings []Problem
	// Changes is the number of changes that the call has made to virtual services, pools, NAT rules and their port profiles.
	Changes int
	// TakenOver says that the call has taken over objects of the Predecessor.
	TakenOver bool
}

// PortStatus is what VCD shows of one port.
type PortStatus struct {
	Protocol Protocol
	Port     int32
	// Health is VCD's word for the virtual service's health, such as UP, DOWN or PENDING.
	Health string
	// Members is the number of members in the pool, and MembersUp the number of those that answer.
	Members, MembersUp int
}

// Object is one part of a load balancer.
type Object struct {
	// Kind is VCD's word for it, such as "virtual service", "pool" or "NAT rule".
	Kind     string
	Name, ID string
}
