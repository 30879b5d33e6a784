package gateway

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/traffic"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/wire"
)

// sharedAddressSince is the API version of VCD 10.4.0 (the README of vmware/cloud-provider-for-cloud-director).
const sharedAddressSince = "37.0"

func (s *State) getSettings(c *rest.Call, _ *gateway) (rest.Reply, *refusal.Refusal) {
	if s.LoadBalancingDisabled {
		return ok(wire.LoadBalancerSettings{})
	}
	settings := wire.LoadBalancerSettings{Enabled: true, ServiceNetwork: engineNetwork.String(), LicenseType: "BASIC", FeatureSet: "STANDARD"}
	if s.Premium {
		settings.LicenseType, settings.FeatureSet = "ENTERPRISE", "PREMIUM"
	}
	if settings = wire.AsOf(c.Version, settings); settings.FeatureSet != "" {
		settings.LicenseType = ""
	}
	return ok(settings)
}

func (s *State) refuseIfDisabled() *refusal.Refusal {
	return refusal.Unless(!s.LoadBalancingDisabled, refusal.BadRequest("The Load Balancer service is not enabled on the gateway."))
}

// deployed counts the virtual services of a gateway in an engine group, other than one.
func (s *State) deployed(g *gateway, group *engineGroup, except *object) (count int) {
	for o, service := range each[*wire.VirtualService](s, g) {
		if o != except && service.EngineGroupRef.ID == group.Self.URN {
			count++
		}
	}
	return count
}

func (s *State) listAssignments(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	var items []wire.Assignment
	for _, g := range s.gateways {
		for _, group := range s.engineGroups {
			item := wire.Assignment{
				ID: "urn:vcloud:serviceEngineGroupAssignment:" + g.ID[:24] + group.ID[24:], Max: group.slots, Deployed: s.deployed(g, group, nil),
				EngineGroupRef: rest.Refer(group.Ref()), GatewayRef: rest.Refer(g.Ref()),
				GatewayOwnerRef: rest.Refer(g.OwnerRef()), GatewayOrgRef: rest.Refer(s.world.Org.Ref()),
			}
			if group.slots != nil {
				item.Min = new(0)
			}
			if !s.LoadBalancingDisabled {
				items = append(items, item)
			}
		}
	}
	return rest.Listing[wire.Assignment]{Fields: map[string]func(wire.Assignment) string{
		"gatewayRef.id":              func(a wire.Assignment) string { return a.GatewayRef.ID },
		"serviceEngineGroupRef.id":   func(a wire.Assignment) string { return a.EngineGroupRef.ID },
		"serviceEngineGroupRef.name": func(a wire.Assignment) string { return a.EngineGroupRef.Name },
	}}.Page(c, items)
}

func (s *State) certificateOf(urn string) *certificate {
	return model.Find(s.certificates, func(c *certificate) bool { return c.Self.URN == urn })
}

func (s *State) listCertificates(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	var items []wire.Certificate
	for _, cert := range s.certificates {
		items = append(items, wire.Certificate{ID: cert.Self.URN, Alias: cert.Alias, PEM: cert.PEM})
	}
	return rest.Listing[wire.Certificate]{Fields: map[string]func(wire.Certificate) string{
		"id":    func(c wire.Certificate) string { return c.ID },
		"alias": func(c wire.Certificate) string { return c.Alias },
	}}.Page(c, items)
}

// targetsOf returns the enabled members of a pool. One without a port, or from an IP set, has the pool's default port.
func (s *State) targetsOf(pool *wire.Pool) []netip.AddrPort {
	var targets []netip.AddrPort
	add := func(addresses string, port int) {
		r, _ := traffic.ParseAddresses(addresses)
		for _, address := range r.List() {
			targets = append(targets, netip.AddrPortFrom(address, uint16(port&0xffff)))
		}
	}
	for _, m := range pool.Members {
		if *m.Enabled {
			add(m.Address, *cmp.Or(m.Port, pool.DefaultPort))
		}
	}
	if set := bodyOf[*wire.IPSet](s.byID(pool.MemberGroupRef.URN())); set != nil {
		for _, addresses := range set.Addresses {
			add(addresses, *pool.DefaultPort)
		}
	}
	slices.SortFunc(targets, netip.AddrPort.Compare)
	return slices.Compact(targets)
}

// renderPool takes every enabled member for healthy, since the simulator knows nothing of what runs on it.
func (s *State) renderPool(o *object, stored *wire.Pool) wire.Pool {
	pool := *stored
	pool.Status, pool.GatewayRef, pool.VirtualServiceRefs = s.statusOf(o), rest.Refer(o.gateway.Ref()), nil
	for _, user := range s.usersOf(o.id()) {
		pool.VirtualServiceRefs = append(pool.VirtualServiceRefs, user.reference())
	}
	up := len(s.targetsOf(stored))
	pool.MemberCount, pool.EnabledMemberCount, pool.UpMemberCount = max(up, len(pool.Members)), up, up
	switch {
	case !*pool.Enabled || up == 0 && pool.MemberCount > 0:
		pool.HealthStatus = "DISABLED"
	case up == 0 || pool.VirtualServiceRefs == nil:
		pool.HealthStatus = "UNAVAILABLE"
	default:
		pool.HealthStatus = "UP"
	}
	return pool
}

func (s *State) getPool(c *rest.Call, o *object) (rest.Reply, *refusal.Refusal) {
	return ok(wire.AsOf(c.Version, s.renderPool(o, bodyOf[*wire.Pool](o))))
}

func (s *State) listPools(c *rest.Call, g *gateway) (rest.Reply, *refusal.Refusal) {
	return rest.Listing[wire.PoolSummary]{Fields: map[string]func(wire.PoolSummary) string{
		"id":   func(p wire.PoolSummary) string { return p.ID },
		"name": func(p wire.PoolSummary) string { return p.Name },
	}}.Page(c, listed(s, g, func(o *object, pool *wire.Pool) wire.PoolSummary {
		summary := wire.PoolSummary{PoolFields: s.renderPool(o, pool).PoolFields, ActiveMonitoring: len(pool.Monitors) > 0, MemberSSLEnabled: pool.SSLEnabled}
		summary.VirtualServiceRefs = summary.VirtualServiceRefs[:min(len(summary.VirtualServiceRefs), 10)]
		if pool.MemberGroupRef != nil {
			summary.MemberGroupType = "IP_SET"
		}
		return wire.AsOf(c.Version, summary)
	}))
}

func (s *State) createPool(c *rest.Call, pool wire.Pool) (rest.Reply, *refusal.Refusal) {
	g, missing := s.gatewayOf(pool.GatewayRef.URN())
	if refused := cmp.Or(complete(c, &pool), missing); refused != nil {
		return rest.Reply{}, refused
	}
	return s.create(c, pools, g, &pool)
}

// updatePool replaces everything, so monitors that are left out are removed (vmware/cloud-provider-for-cloud-director#376).
func (s *State) updatePool(c *rest.Call, o *object, pool wire.Pool) (rest.Reply, *refusal.Refusal) {
	if refused := cmp.Or(complete(c, &pool), refuseIfMoved(o, pool.GatewayRef)); refused != nil {
		return rest.Reply{}, refused
	}
	if pool.Members == nil && pool.MemberGroupRef == nil && s.switches.PoolKeepsMembers {
		pool.Members = bodyOf[*wire.Pool](o).Members
	}
	return s.update(c, o, &pool, nil)
}

func refuseIfMoved(o *object, gateway *rest.Reference) *refusal.Refusal {
	return refusal.Unless(gateway.URN() == o.gateway.Self.URN, refusal.Invalid("Bad request: the %s %s cannot move to another gateway.", o.kind.name, o.Name))
}

func (s *State) checkPool(pool *wire.Pool) *refusal.Refusal {
	return cmp.Or(
		s.refuseIfDisabled(),
		refusal.Unless(pool.MemberGroupRef == nil || bodyOf[*wire.IPSet](s.byID(pool.MemberGroupRef.URN())) != nil, refusal.Invalid("Bad request: memberGroupRef is no firewall group.")),
		refusal.Unless(s.Premium || !pool.NeedsPremium(), needsPremium("The algorithm "+pool.Algorithm)),
	)
}

func needsPremium(what string) *refusal.Refusal {
	return refusal.BadRequest("%s requires an Edge Gateway Load Balancer with the PREMIUM feature set.", what)
}

func (s *State) renderVirtualService(o *object, stored *wire.VirtualService) wire.VirtualService {
	service, pool := *stored, s.byID(stored.PoolRef.ID)
	service.Status, service.GatewayRef, service.PoolRef = s.statusOf(o), rest.Refer(o.gateway.Ref()), pool.reference()
	switch {
	case o.stuckHealth != "":
		service.HealthStatus = o.stuckHealth
	case service.Status == pending:
		service.HealthStatus = pending
	case !o.works():
		service.HealthStatus = "UNAVAILABLE"
	case !*service.Enabled:
		service.HealthStatus = "DISABLED"
	case len(s.viewOfPool(pool).Targets) == 0:
		service.HealthStatus = "DOWN"
	default:
		service.HealthStatus = "UP"
	}
	return service
}

func (s *State) getVirtualService(c *rest.Call, o *object) (rest.Reply, *refusal.Refusal) {
	return ok(wire.AsOf(c.Version, s.renderVirtualService(o, bodyOf[*wire.VirtualService](o))))
}

func (s *State) listVirtualServices(c *rest.Call, g *gateway) (rest.Reply, *refusal.Refusal) {
	return rest.Listing[wire.ServiceSummary]{Fields: map[string]func(wire.ServiceSummary) string{
		"id":               func(v wire.ServiceSummary) string { return v.ID },
		"name":             func(v wire.ServiceSummary) string { return v.Name },
		"virtualIpAddress": func(v wire.ServiceSummary) string { return v.Address },
	}}.Page(c, listed(s, g, func(o *object, service *wire.VirtualService) wire.ServiceSummary {
		return wire.AsOf(c.Version, wire.ServiceSummary{ServiceFields: s.renderVirtualService(o, service).ServiceFields, ProfileType: service.Profile.Type})
	}))
}

func (s *State) createVirtualService(c *rest.Call, service wire.VirtualService) (rest.Reply, *refusal.Refusal) {
	g, missing := s.gatewayOf(service.GatewayRef.URN())
	if refused := cmp.Or(complete(c, &service), missing); refused != nil {
		return rest.Reply{}, refused
	}
	return s.create(c, virtualServices, g, &service)
}

func (s *State) updateVirtualService(c *rest.Call, o *object, service wire.VirtualService) (rest.Reply, *refusal.Refusal) {
	if refused := cmp.Or(complete(c, &service), refuseIfMoved(o, service.GatewayRef)); refused != nil {
		return rest.Reply{}, refused
	}
	moves := service.Address != bodyOf[*wire.VirtualService](o).Address
	return s.update(c, o, &service, refusal.Unless(!moves || !s.switches.FixedVirtualAddress,
		refusal.BadRequest("The virtual IP address of the virtual service %s cannot be changed.", o.Name)))
}

func (s *State) checkVirtualService(o *object, service *wire.VirtualService) *refusal.Refusal {
	if bodyOf[*wire.Pool](s.byID(service.PoolRef.ID)) == nil || service.CertificateRef != nil && s.certificateOf(service.CertificateRef.ID) == nil {
		return refusal.Invalid("Bad request: the virtual service %s refers to the wrong kind of object.", service.Name)
	}
	group := model.Find(s.engineGroups, func(g *engineGroup) bool { return g.Self.URN == service.EngineGroupRef.ID })
	if group == nil {
		return s.world.Missing(o.kind.code+"_UPDATE", service.EngineGroupRef.ID)
	}
	service.EngineGroupRef.Name = group.Name
	// A service that has its slot keeps it, even if the provider has since lowered the maximum.
	hasSlot := slices.Contains(s.objects, o) && bodyOf[*wire.VirtualService](o).EngineGroupRef.ID == group.Self.URN
	if group.slots != nil && !hasSlot && s.deployed(o.gateway, group, o) >= *group.slots {
		return refusal.BadRequest("The gateway has reached its maximum of %d virtual services in the Service Engine Group %s.", *group.slots, group.Name)
	}
	hasUDP := slices.ContainsFunc(service.PortRanges(), func(p traffic.Ports) bool { return p.Protocol == traffic.UDP })
	restricted := !s.Premium && s.switches.StandardRefusesUDPAndTLS
	return cmp.Or(
		s.refuseIfDisabled(),
		refusal.Unless(!restricted || !hasUDP && service.Profile.Type != "L4_TLS", needsPremium("UDP or L4_TLS")),
		refusal.Unless(!service.TransparentMode, refusal.BadRequest("Transparent mode is not enabled on the gateway.")),
		s.checkVirtualAddress(o.gateway, netip.MustParseAddr(service.Address)),
		s.checkSharing(o, service),
	)
}

func (s *State) checkVirtualAddress(g *gateway, address netip.Addr) *refusal.Refusal {
	forSNAT := address == g.addresses.First || slices.ContainsFunc(s.usesOf(address), func(u use) bool { return u.category == traffic.SNAT })
	inNetwork := slices.ContainsFunc(s.networks(), func(n traffic.Network) bool { return n.Gateway == g.Name && n.Prefix.Contains(address) })
	switch {
	case engineNetwork.Contains(address):
		return refusal.BadRequest("The virtual IP address %s lies in the network of the service engines.", address)
	case forSNAT && s.switches.NoVirtualServiceOnSNATAddress:
		return refusal.BadRequest("The virtual IP address %s is the gateway's primary address, or is in use for SNAT.", address)
	case inNetwork && s.switches.NoVirtualServiceInNetwork:
		return refusal.BadRequest("The virtual IP address %s overlaps with an organization VDC network.", address)
	}
	return s.checkExternal(g, address.String())
}

// checkSharing refuses a virtual service that cannot stand beside the others on its address. That one address and port
// is refused twice is reported in vmware/cloud-provider-for-cloud-director#336.
func (s *State) checkSharing(o *object, service *wire.VirtualService) *refusal.Refusal {
	for other, neighbour := range each[*wire.VirtualService](s, o.gateway) {
		if other == o || neighbour.Address != service.Address {
			continue
		}
		apart := s.switches.NoSharingAcrossEngineGroups && neighbour.EngineGroupRef.ID != service.EngineGroupRef.ID
		if apart || s.switches.NoSharedAddress || s.world.Switches.APIVersion < sharedAddressSince {
			return refusal.BadRequest("The virtual IP address %s is in use by the virtual service %s.", service.Address, other.Name)
		}
		for _, ours := range service.PortRanges() {
			for _, theirs := range neighbour.PortRanges() {
				if ours.First <= theirs.Last && theirs.First <= ours.Last && (ours.Protocol == theirs.Protocol || s.switches.NoTCPAndUDPOnOnePort) {
					return refusal.BadRequest("The virtual IP address %s and the port %s are in use by the virtual service %s.", service.Address, ours.Text(), other.Name)
				}
			}
		}
	}
	return nil
}
