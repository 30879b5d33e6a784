package gateway

import (
	"net/netip"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/traffic"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/wire"
)

// Object is something that a tenant has made on or for a gateway.
type Object struct {
	// Kind is "virtual service", "pool", "NAT rule", "firewall rule", "port profile", "IP set" or "allocation".
	Kind, ID, Name, Description string
}

// Allocation is an address that the org has taken from the IP Space.
type Allocation struct{ ID, Address, State, Description string }

// Objects returns all that the tenant has made.
func (s *State) Objects() []Object {
	var objects []Object
	for _, o := range s.objects {
		if !o.system {
			objects = append(objects, Object{o.kind.name, o.id(), o.Name, o.body.Head().Description})
		}
	}
	for _, a := range s.Allocations() {
		objects = append(objects, Object{"allocation", a.ID, a.Address, a.Description})
	}
	return objects
}

// Allocations returns the allocations, oldest first.
func (s *State) Allocations() []Allocation {
	if s.space == nil {
		return nil
	}
	var allocations []Allocation
	for _, a := range s.space.allocations {
		allocations = append(allocations, Allocation{a.Self.URN, a.Name, s.renderAllocation(a).UsageState, a.Description})
	}
	return allocations
}

// Addresses returns the external addresses that are allocated or in use, in order.
func (s *State) Addresses() []string {
	texts := []string{}
	for _, address := range externalRange(1, 254).List() {
		if s.isTaken(address) {
			texts = append(texts, address.String())
		}
	}
	return texts
}

func (s *State) isTaken(address netip.Addr) bool {
	return len(s.usesOf(address)) > 0 || s.space != nil && s.space.allocationAt(address) != nil
}

func (s *State) networks() []traffic.Network {
	var networks []traffic.Network
	for _, n := range s.world.Networks {
		network := traffic.Network{Prefix: n.Prefix}
		if n.Edge != nil {
			network.Gateway = n.Edge.Name
		}
		networks = append(networks, network)
	}
	return networks
}

// Traffic returns a copy of all that decides where a packet goes.
func (s *State) Traffic() traffic.Traffic {
	t := traffic.Traffic{
		Networks: s.networks(), LoadBalancers: []traffic.LoadBalancer{}, NATRules: []traffic.NATRule{},
		FirewallAllowsByDefault: s.switches.FirewallAllowsByDefault, FirewallSkipsVirtualServices: s.switches.FirewallSkipsVirtualServices, NoHairpin: s.switches.NoHairpin,
	}
	for _, o := range s.objects {
		if o.making {
			continue
		}
		switch body := o.body.(type) {
		case *wire.VirtualService:
			t.LoadBalancers = append(t.LoadBalancers, s.viewOfVirtualService(o, body))
		case *wire.NATRule:
			t.NATRules = append(t.NATRules, s.viewOfNATRule(o, body))
		case *wire.FirewallRule:
			t.FirewallRules = append(t.FirewallRules, s.viewOfFirewallRule(o, body))
		}
	}
	return t
}

func (s *State) viewOfVirtualService(o *object, service *wire.VirtualService) traffic.LoadBalancer {
	ports := service.PortRanges()
	view := traffic.LoadBalancer{
		ID: o.id(), Name: o.Name, Description: service.Description, Gateway: o.gateway.Name, Status: s.statusOf(o),
		Address: service.Address, Port: ports[0].First, Protocol: ports[0].Protocol, Ports: ports, Profile: service.Profile.Type,
		EngineGroup: service.EngineGroupRef.Name, Enabled: *service.Enabled && !s.LoadBalancingDisabled,
		Pool: s.viewOfPool(s.byID(service.PoolRef.ID)), Members: []string{},
	}
	view.Serves = view.Enabled && o.works()
	for _, target := range view.Pool.Targets {
		view.Members = append(view.Members, netip.MustParseAddrPort(target).Addr().String())
	}
	view.Members = slices.Compact(view.Members)
	if cert := s.certificateOf(service.CertificateRef.URN()); cert != nil {
		view.Certificate = cert.Certificate
	}
	return view
}

// Pools returns the pools, those without a virtual service included.
func (s *State) Pools() []traffic.Pool {
	var views []traffic.Pool
	for o := range each[*wire.Pool](s, nil) {
		views = append(views, s.viewOfPool(o))
	}
	return views
}

func (s *State) viewOfPool(o *object) traffic.Pool {
	pool := bodyOf[*wire.Pool](o)
	view := traffic.Pool{
		ID: o.id(), Name: o.Name, Description: pool.Description, Gateway: o.gateway.Name, Status: s.statusOf(o),
		DefaultPort: *pool.DefaultPort, Algorithm: pool.Algorithm, GracefulTimeout: *pool.GracefulTimeout,
	}
	if *pool.Enabled && o.works() {
		for _, target := range s.targetsOf(pool) {
			view.Targets = append(view.Targets, target.String())
		}
	}
	for _, monitor := range pool.Monitors {
		view.Monitors = append(view.Monitors, monitor.Type)
	}
	if set := s.byID(pool.MemberGroupRef.URN()); set != nil {
		view.IPSet = set.Name
	}
	if pool.Persistence != nil {
		view.Persistence = pool.Persistence.Type
	}
	return view
}

func (s *State) viewOfNATRule(o *object, rule *wire.NATRule) traffic.NATRule {
	view := traffic.NATRule{
		ID: o.id(), Name: o.Name, Description: rule.Description, Gateway: o.gateway.Name, Type: rule.Type, Disabled: !*rule.Enabled,
		ExternalAddress: rule.ExternalAddresses, InternalAddress: rule.InternalAddresses, ExternalPort: rule.DNATExternalPort,
		Destination: rule.SNATDestinationAddresses, FirewallMatch: rule.FirewallMatch, Priority: *rule.Priority,
	}
	if profile := bodyOf[*wire.PortProfile](s.byID(rule.Profile.URN())); profile != nil {
		view.Profile, view.Ports = profile.Name, portsOfProfile(profile)
	}
	return view
}

func portsOfProfile(profile *wire.PortProfile) []traffic.Ports {
	var ports []traffic.Ports
	for _, p := range profile.Ports {
		ports = append(ports, portsOf(p.Protocol, p.DestinationPorts)...)
	}
	return ports
}

// portsOf reads ranges that have been checked. None means all.
func portsOf(protocol string, ranges []string) []traffic.Ports {
	if len(ranges) == 0 {
		return []traffic.Ports{traffic.AllPorts(protocol)}
	}
	ports := make([]traffic.Ports, len(ranges))
	for i, r := range ranges {
		ports[i], _ = traffic.ParsePorts(protocol, r)
	}
	return ports
}

func (s *State) viewOfFirewallRule(o *object, rule *wire.FirewallRule) traffic.FirewallRule {
	view := traffic.FirewallRule{
		ID: o.id(), Name: o.Name, Description: rule.Description, Gateway: o.gateway.Name, Action: rule.ActionValue, Direction: rule.Direction,
		Sources: s.addressesOf(rule.SourceAddresses, rule.SourceGroups), Destinations: s.addressesOf(rule.DestinationAddresses, rule.DestinationGroups),
		Plain:    len(rule.SourceAddresses)+len(rule.DestinationAddresses)+len(rule.RawPorts) > 0,
		Narrowed: len(rule.ContextProfiles) > 0 || rule.AppliedTo != nil || rule.IPProtocol == "IPV6",
		Disabled: !*rule.Active, JSON: text(rule),
	}
	for _, ref := range rule.Profiles {
		view.Ports = append(view.Ports, portsOfProfile(bodyOf[*wire.PortProfile](s.byID(ref.ID)))...)
	}
	for _, raw := range rule.RawPorts {
		view.Ports = append(view.Ports, portsOf(raw.Layer4.Protocol, raw.Layer4.DestinationPorts)...)
	}
	return view
}

// addressesOf returns the sources or the destinations of a firewall rule, or nil if it takes any.
func (s *State) addressesOf(plain []string, sets []*rest.Reference) []string {
	if len(plain)+len(sets) == 0 {
		return nil
	}
	addresses := append([]string{}, plain...)
	for _, ref := range sets {
		addresses = append(addresses, bodyOf[*wire.IPSet](s.byID(ref.ID)).Addresses...)
	}
	return addresses
}

// PortProfiles returns the tenant's port profiles.
func (s *State) PortProfiles() []traffic.PortProfile {
	var views []traffic.PortProfile
	for o, profile := range each[*wire.PortProfile](s, nil) {
		if !o.system {
			views = append(views, traffic.PortProfile{ID: o.id(), Name: o.Name, Description: profile.Description, Ports: portsOfProfile(profile)})
		}
	}
	return views
}

// IPSets returns the IP sets.
func (s *State) IPSets() []traffic.IPSet {
	var views []traffic.IPSet
	for o, set := range each[*wire.IPSet](s, nil) {
		views = append(views, traffic.IPSet{ID: o.id(), Name: o.Name, Description: set.Description, Gateway: o.gateway.Name, Addresses: slices.Clone(set.Addresses)})
	}
	return views
}
