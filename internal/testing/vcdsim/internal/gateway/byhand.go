package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/traffic"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/wire"
)

// add makes an object as a request would, but at once and whatever is busy.
func (s *State) add(k *kind, g *gateway, body wire.Body) (*rest.Reference, error) {
	refused := body.Complete()
	o := s.newObject(k, g, body)
	if refused == nil {
		refused = s.check(o, body)
	}
	if refused != nil {
		return nil, fmt.Errorf("adding the %s %q: %s", k.name, o.Name, refused.Message)
	}
	s.objects = append(s.objects, o)
	return o.reference(), nil
}

func (s *State) profileBody(profile traffic.PortProfile) *wire.PortProfile {
	body := &wire.PortProfile{Header: wire.Header{Name: profile.Name, Description: profile.Description}, Scope: "TENANT", OrgRef: rest.Refer(s.world.Org.Ref())}
	for _, p := range profile.Ports {
		body.Ports = append(body.Ports, wire.ApplicationPort{Protocol: p.Protocol, DestinationPorts: []string{p.Text()}})
	}
	return body
}

// AddPortProfile adds a port profile.
func (s *State) AddPortProfile(profile traffic.PortProfile) (*rest.Reference, error) {
	return s.add(portProfiles, nil, s.profileBody(profile))
}

// AddIPSet adds an IP set.
func (s *State) AddIPSet(set traffic.IPSet) (*rest.Reference, error) {
	g, err := s.gatewayNamed(set.Gateway)
	if err != nil {
		return nil, err
	}
	return s.add(ipSets, g, &wire.IPSet{
		IPSetSummary: wire.IPSetSummary{Header: wire.Header{Name: set.Name, Description: set.Description}, TypeValue: "IP_SET"},
		Addresses:    slices.Clone(set.Addresses),
	})
}

func (s *State) named(k *kind, name string) *object {
	return model.Find(s.objects, func(o *object) bool { return o.kind == k && o.Name == name })
}

// AddNATRule adds a NAT rule. It takes the port profile that the rule names, or makes one for the rule's ports.
func (s *State) AddNATRule(rule traffic.NATRule) (*rest.Reference, error) {
	g, err := s.gatewayNamed(rule.Gateway)
	body := &wire.NATRule{
		Header: wire.Header{Name: rule.Name, Description: rule.Description}, Type: rule.Type, Enabled: new(!rule.Disabled),
		ExternalAddresses: rule.ExternalAddress, InternalAddresses: rule.InternalAddress, DNATExternalPort: rule.ExternalPort,
		SNATDestinationAddresses: rule.Destination, FirewallMatch: rule.FirewallMatch, Priority: &rule.Priority, Version: &wire.Version{},
	}
	switch profile := s.named(portProfiles, rule.Profile); {
	case err != nil:
	case profile != nil:
		body.Profile = profile.reference()
	case rule.Profile != "" || rule.Ports != nil:
		body.Profile, err = s.AddPortProfile(traffic.PortProfile{Name: cmp.Or(rule.Profile, rule.Name), Ports: rule.Ports})
	}
	if err != nil {
		return nil, err
	}
	return s.add(natRules, g, body)
}

// AddFirewallRule adds a rule at the end of the list. Unless it is Plain, it gets IP sets and a port profile of its own.
func (s *State) AddFirewallRule(rule traffic.FirewallRule) (*rest.Reference, error) {
	g, err := s.gatewayNamed(rule.Gateway)
	if err != nil {
		return nil, err
	}
	body := &wire.FirewallRule{Active: new(!rule.Disabled), RuleFields: wire.RuleFields{
		Header: wire.Header{Name: rule.Name, Description: rule.Description}, ActionValue: cmp.Or(rule.Action, traffic.Allow),
		Direction: rule.Direction, Version: &wire.Version{},
	}}
	// A VCD cannot hold a field that is newer than itself.
	if s.world.Switches.APIVersion >= "36.2" {
		body.Comments = "Made by hand."
	}
	if rule.Narrowed {
		body.ContextProfiles = []*rest.Reference{{Name: "SSL", ID: "urn:vcloud:networkContextProfile:" + s.world.NewID()}}
		body.AppliedTo = rest.Refer(s.uplink.Ref())
		body.RuleFields = wire.AsOf(s.world.Switches.APIVersion, body.RuleFields)
	}
	if rule.Plain {
		body.SourceAddresses, body.DestinationAddresses = slices.Clone(rule.Sources), slices.Clone(rule.Destinations)
		for _, p := range rule.Ports {
			body.RawPorts = append(body.RawPorts, wire.RawPorts{Layer4: wire.Layer4{Protocol: p.Protocol, DestinationPorts: []string{p.Text()}}})
		}
		return s.add(firewallRules, g, body)
	}
	listOf := func(ref *rest.Reference, failure error) []*rest.Reference {
		err = errors.Join(err, failure)
		return []*rest.Reference{ref}
	}
	if rule.Sources != nil {
		body.SourceGroups = listOf(s.AddIPSet(traffic.IPSet{Name: rule.Name + " sources", Gateway: g.Name, Addresses: rule.Sources}))
	}
	if rule.Destinations != nil {
		body.DestinationGroups = listOf(s.AddIPSet(traffic.IPSet{Name: rule.Name + " destinations", Gateway: g.Name, Addresses: rule.Destinations}))
	}
	if rule.Ports != nil {
		body.Profiles = listOf(s.AddPortProfile(traffic.PortProfile{Name: rule.Name + " ports", Ports: rule.Ports}))
	}
	if err != nil {
		return nil, err
	}
	return s.add(firewallRules, g, body)
}

// AddLoadBalancer adds an enabled virtual service and its pool, whose members are lb.Members on the pool's default port.
func (s *State) AddLoadBalancer(lb traffic.LoadBalancer) (*rest.Reference, error) {
	g, err := s.gatewayNamed(lb.Gateway)
	if err != nil {
		return nil, err
	}
	group := model.Find(s.engineGroups, func(e *engineGroup) bool { return e.Name == cmp.Or(lb.EngineGroup, EngineGroupName) })
	cert := model.Find(s.certificates, func(c *certificate) bool { return c.Alias == lb.Certificate.Alias })
	if group == nil || cert == nil && lb.Certificate.Alias != "" {
		return nil, fmt.Errorf("the engine group or the certificate of the load balancer %q does not exist", lb.Name)
	}
	port := wire.ServicePort{Start: &lb.Port, SSLEnabled: cert != nil}
	if lb.Protocol == traffic.UDP {
		port.Profile = &wire.Profile{Type: wire.UDPFastPath}
	}
	service := &wire.VirtualService{Profile: wire.Profile{Type: cmp.Or(lb.Profile, "L4")}, ServiceFields: wire.ServiceFields{
		Header: wire.Header{Name: lb.Name, Description: lb.Description}, Enabled: new(true), Address: lb.Address,
		GatewayRef: rest.Refer(g.Ref()), EngineGroupRef: rest.Refer(group.Ref()), Ports: []wire.ServicePort{port},
	}}
	if cert != nil {
		service.CertificateRef = rest.Refer(cert.Ref())
	}
	if service.PoolRef, err = s.add(pools, g, poolBody(g, lb)); err != nil {
		return nil, err
	}
	return s.add(virtualServices, g, service)
}

func poolBody(g *gateway, lb traffic.LoadBalancer) *wire.Pool {
	pool := &wire.Pool{
		PoolFields: wire.PoolFields{Header: wire.Header{Name: cmp.Or(lb.Pool.Name, lb.Name), Description: lb.Pool.Description}},
		GatewayRef: rest.Refer(g.Ref()), DefaultPort: new(cmp.Or(lb.Pool.DefaultPort, lb.Port)),
		Algorithm: lb.Pool.Algorithm, GracefulTimeout: &lb.Pool.GracefulTimeout,
	}
	for _, address := range lb.Members {
		pool.Members = append(pool.Members, wire.Member{Address: address, Port: pool.DefaultPort})
	}
	for _, monitor := range lb.Pool.Monitors {
		pool.Monitors = append(pool.Monitors, wire.Profile{Type: monitor})
	}
	return pool
}

// AddAllocation allocates an address of the IP Space, or the first free one. With a description it is USED_MANUAL.
func (s *State) AddAllocation(address, description string) (Allocation, error) {
	if s.space == nil {
		return Allocation{}, errors.New("there is no IP Space to allocate from without the switch IPSpaces")
	}
	picked, refused := s.space.pick(address, 1)
	if refused != nil {
		return Allocation{}, errors.New(refused.Message)
	}
	a := s.addAllocation(picked[0])
	// It has been there for long, so no list lags behind it.
	a.manual, a.Description, a.Created = description != "", description, time.Now().Add(-s.switches.ListLag)
	return Allocation{a.Self.URN, a.Name, s.renderAllocation(a).UsageState, a.Description}, nil
}

// AddCertificate adds a certificate to the org's library, and returns its ID.
func (s *State) AddCertificate(cert traffic.Certificate) string {
	added := &certificate{s.world.NewEntity("certificateLibraryItem", "ssl/certificateLibrary", cert.Alias), cert}
	s.certificates = append(s.certificates, added)
	return added.Self.URN
}

// AddEngineGroup assigns a shared engine group to all gateways.
func (s *State) AddEngineGroup(name string, slots int) {
	s.engineGroups = append(s.engineGroups, &engineGroup{s.world.NewEntity("serviceEngineGroup", "loadBalancer/serviceEngineGroups", name), &slots})
}

// LimitEngineGroup makes the first engine group a shared one with so many slots.
func (s *State) LimitEngineGroup(slots int) { s.engineGroups[0].slots = &slots }

// LimitAddresses sets the org's quota in the IP Space, or leaves the first gateway so many beside its primary address.
func (s *State) LimitAddresses(count int) {
	if s.space != nil {
		s.space.quota = count
		return
	}
	whole := externalRange(2, 99).List()
	s.gateways[0].addresses.Last = whole[min(max(count, 0), len(whole)-1)]
}

// Hold makes a gateway busy with an administrator's task, until release is called.
func (s *State) Hold(name string, admin *model.User) (release func(), err error) {
	g, err := s.gatewayNamed(name)
	if err != nil {
		return nil, err
	}
	busy := &g.Entity
	if g.Group != nil && s.switches.GroupLock {
		busy = &g.Group.Entity
	}
	return s.world.Occupy(busy, operation(natRules.urnWord, natRules.code, "Create"), admin), nil
}

// Remove removes an object, an allocation or a certificate. As a person would have to, it first removes what uses it,
// except that a pool only loses its IP set.
func (s *State) Remove(id string) error {
	var allocated *allocation
	if s.space != nil {
		allocated = model.Find(s.space.allocations, func(a *allocation) bool { return a.Self.URN == id })
	}
	users := s.usersOf(id)
	switch o, cert := s.byID(id), s.certificateOf(id); {
	case id == "" || o == nil && cert == nil && allocated == nil:
		return fmt.Errorf("nothing on a gateway has the ID %q", id)
	case o != nil:
		s.remove(o)
	case cert != nil:
		s.certificates = model.Without(s.certificates, cert)
	default:
		s.removeAllocation(allocated)
		for _, u := range s.usesOf(allocated.address) {
			users = append(users, u.by)
		}
	}
	for _, user := range users {
		if pool := bodyOf[*wire.Pool](user); pool != nil && pool.MemberGroupRef.URN() == id {
			pool.MemberGroupRef = nil
		} else if err := s.Remove(user.id()); err != nil {
			return err
		}
	}
	return nil
}

// SetStatus makes an object report a status until it is next updated. An empty status ends that.
func (s *State) SetStatus(id, status string) error {
	o := s.byID(id)
	if o == nil || o.kind.isRule {
		return fmt.Errorf("nothing with a status of its own has the ID %q", id)
	}
	o.stuckStatus = status
	return nil
}

// SetHealth makes a virtual service report a health status. An empty status ends that.
func (s *State) SetHealth(id, health string) error {
	o := s.byID(id)
	if o == nil || o.kind != virtualServices {
		return fmt.Errorf("no virtual service has the ID %q", id)
	}
	o.stuckHealth = health
	return nil
}

// firstFree returns the first address of a range that is not taken.
func firstFree(r model.Range, isTaken func(netip.Addr) bool) (string, error) {
	free := slices.DeleteFunc(r.List(), isTaken)
	if len(free) == 0 {
		return "", fmt.Errorf("no address from %s to %s is free", r.First, r.Last)
	}
	return free[0].String(), nil
}
