package vcdsim

import (
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/gateway"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/traffic"
)

// These types belong to the packages behind this one, which document their fields.
type (
	// Traffic is a copy of all that decides where a packet goes. Its method Trace follows one.
	Traffic = traffic.Traffic
	// Path is what becomes of a packet.
	Path = traffic.Path
	// Listener is an address and ports at which a gateway takes traffic.
	Listener = traffic.Listener
	// Ports is a range of ports of one protocol.
	Ports = traffic.Ports
	// LoadBalancer is a virtual service with its pool.
	LoadBalancer = traffic.LoadBalancer
	// Pool is a load balancer pool.
	Pool = traffic.Pool
	// Certificate is an item of the org's certificate library.
	Certificate = traffic.Certificate
	// NATRule is a NAT rule with its port profile.
	NATRule = traffic.NATRule
	// FirewallRule is a firewall rule with its IP sets and port profiles.
	FirewallRule = traffic.FirewallRule
	// PortProfile is an application port profile.
	PortProfile = traffic.PortProfile
	// IPSet is a firewall group of addresses.
	IPSet = traffic.IPSet
	// Allocation is an address that the org has taken from the IP Space.
	Allocation = gateway.Allocation
	// GatewayObject is anything that a tenant has made on or for a gateway.
	GatewayObject = gateway.Object
)

// Port returns a list of one port, of "TCP" or "UDP".
func Port(protocol string, port int) []Ports { return []Ports{traffic.Port(protocol, port)} }

func locked[T any](s *Simulator, read func() T) T {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	return read()
}

// Traffic returns the present state of the gateways. It leaves out what a task is still making.
func (s *Simulator) Traffic() Traffic { return locked(s, s.gateways.Traffic) }

// Trace says where the first packet of a "TCP" or "UDP" connection would go now, or why it would be dropped. A source in
// none of the org's networks is outside.
func (s *Simulator) Trace(source, destination string, port int, protocol string) Path {
	return s.Traffic().Trace(source, destination, port, protocol)
}

// OnGatewayChange shows watch every state that the gateways take from now on, so that it misses no moment between two
// changes. It runs under the simulator's lock, and so must neither wait nor call the simulator.
func (s *Simulator) OnGatewayChange(watch func(Traffic)) {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	s.world.NetworkingWatchers = append(s.world.NetworkingWatchers, func() { watch(s.gateways.Traffic()) })
}

// LoadBalancers returns the virtual services of all gateways, oldest first.
func (s *Simulator) LoadBalancers() []LoadBalancer { return s.Traffic().LoadBalancers }

// NATRules returns the NAT rules of all gateways, oldest first.
func (s *Simulator) NATRules() []NATRule { return s.Traffic().NATRules }

// FirewallRules returns the tenant's firewall rules on all gateways, in the order in which they apply.
func (s *Simulator) FirewallRules() []FirewallRule { return s.Traffic().FirewallRules }

// Pools returns the pools of all gateways, those without a virtual service included.
func (s *Simulator) Pools() []Pool { return locked(s, s.gateways.Pools) }

// PortProfiles returns the tenant's port profiles.
func (s *Simulator) PortProfiles() []PortProfile { return locked(s, s.gateways.PortProfiles) }

// IPSets returns the IP sets of all gateways.
func (s *Simulator) IPSets() []IPSet { return locked(s, s.gateways.IPSets) }

// Allocations returns what the org has taken from the IP Space.
func (s *Simulator) Allocations() []Allocation { return locked(s, s.gateways.Allocations) }

// Addresses returns the external addresses that are allocated or in use. A gateway's primary address is among them
// only if a rule or a virtual service uses it.
func (s *Simulator) Addresses() []string { return locked(s, s.gateways.Addresses) }

// GatewayObjects returns all that the tenant has made on or for the gateways. A new simulator has nothing.
func (s *Simulator) GatewayObjects() []GatewayObject { return locked(s, s.gateways.Objects) }

// GatewayChanges counts the tasks that clients have started on the gateways, their services and their networks. Port
// profiles and allocations belong to no gateway, and do not count.
func (s *Simulator) GatewayChanges() int {
	return locked(s, func() (count int) {
		for _, g := range s.world.Gateways {
			count += g.Changes
		}
		return count
	})
}
