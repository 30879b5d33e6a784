package gateway

import (
	"net/netip"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/traffic"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/wire"
)

func (s *State) findGateway(c *rest.Call) (*gateway, *refusal.Refusal) {
	return s.gatewayOf("urn:vcloud:gateway:" + c.Target)
}

func (s *State) gatewayOf(urn string) (*gateway, *refusal.Refusal) {
	found, refused := s.world.GatewayOf(urn)
	return model.Find(s.gateways, func(g *gateway) bool { return g.Gateway == found }), refused
}

// status is that of the gateway, and of its lists of rules. vmware/cloud-provider-for-cloud-director takes anything but
// REALIZED for busy.
func (g *gateway) status() string {
	if g.Locked() {
		return configuring
	}
	return realized
}

func (s *State) renderGateway(c *rest.Call, g *gateway) wire.Gateway {
	uplink := wire.Uplink{ID: s.uplink.Self.URN, Name: s.uplink.Name, Connected: true, UsingIPSpace: new(s.space != nil), BackingType: "NSXT_TIER0"}
	// With an IP Space the subnets are null, which once crashed vmware/cloud-provider-for-cloud-director (its commit db8baff1).
	if s.space == nil {
		uplink.Subnets = &wire.Values[wire.Subnet]{Values: []wire.Subnet{{
			Gateway: traffic.External.Addr().Next().String(), PrefixLength: traffic.External.Bits(), Enabled: true,
			Ranges:    wire.Values[wire.Range]{Values: []wire.Range{{Start: g.addresses.First.String(), End: g.addresses.Last.String()}}},
			PrimaryIP: g.addresses.First.String(), TotalIPCount: len(g.addresses.List()),
		}}}
	}
	rendered := wire.Gateway{
		Header: wire.Header{ID: g.Self.URN, Name: g.Name}, Status: g.status(), Uplinks: []wire.Uplink{wire.AsOf(c.Version, uplink)},
		NetworkCount: len(slices.DeleteFunc(s.networks(), func(n traffic.Network) bool { return n.Gateway != g.Name })),
		Backing:      map[string]string{"backingId": g.ID, "gatewayType": "NSXT_BACKED"},
		OwnerRef:     rest.Refer(g.OwnerRef()), OrgRef: rest.Refer(s.world.Org.Ref()),
	}
	// In a VDC group there is no orgVdc (vmware/cloud-provider-for-cloud-director#378).
	if g.Group == nil {
		rendered.OrgVDC = rendered.OwnerRef
	}
	return rendered
}

func (s *State) getGateway(c *rest.Call, g *gateway) (rest.Reply, *refusal.Refusal) {
	return ok(s.renderGateway(c, g))
}

func (s *State) listGateways(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	var items []wire.Gateway
	for _, g := range s.gateways {
		items = append(items, s.renderGateway(c, g))
	}
	return rest.Listing[wire.Gateway]{Fields: map[string]func(wire.Gateway) string{
		"id":        func(g wire.Gateway) string { return g.ID },
		"name":      func(g wire.Gateway) string { return g.Name },
		"orgRef.id": func(g wire.Gateway) string { return g.OrgRef.URN() },
		"orgVdc.id": func(g wire.Gateway) string { return g.OrgVDC.URN() },
		"_context":  func(wire.Gateway) string { return "includeAccessible" },
		// In that context, a VDC also finds the gateways of its group.
		"ownerRef.id": func(g wire.Gateway) string {
			if asked := c.FilterValue("ownerRef.id"); g.OrgVDC == nil && c.FilterValue("_context") != "" && s.isContext(asked) {
				return asked
			}
			return g.OwnerRef.URN()
		},
	}}.Page(c, items)
}

// isContext reports whether a URN is that of a VDC or of the VDC group.
func (s *State) isContext(urn string) bool {
	isGroup := s.world.Group != nil && s.world.Group.Self.URN == urn
	return isGroup || slices.ContainsFunc(s.world.VDCs, func(v *model.VDC) bool { return v.Ref().URN == urn })
}

func (s *State) getGroup(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	group := s.world.Group
	if group == nil || group.ID != c.Target {
		return rest.Reply{}, s.world.Missing("VDC_GROUP_VIEW", c.Target)
	}
	var members []map[string]*rest.Reference
	for _, v := range s.world.VDCs {
		members = append(members, map[string]*rest.Reference{"vdcRef": rest.Refer(v.Ref()), "orgRef": rest.Refer(s.world.Org.Ref())})
	}
	return ok(map[string]any{
		"id": group.Self.URN, "name": group.Name, "orgId": s.world.Org.Ref().URN, "participatingOrgVdcs": members,
		"status": realized, "type": "LOCAL", "networkProviderType": "NSX_T",
	})
}

// use says that an object uses an external address.
type use struct {
	address netip.Addr
	// category is a GatewayUsedIpAddressCategory.
	category string
	by       *object
}

// uses returns the uses of external addresses on one gateway or, if g is nil, on all.
func (s *State) uses(g *gateway) []use {
	var uses []use
	add := func(o *object, category, addresses string) {
		r, _ := traffic.ParseAddresses(addresses)
		for _, address := range r.List() {
			if traffic.External.Contains(address) {
				uses = append(uses, use{address, category, o})
			}
		}
	}
	for o, rule := range each[*wire.NATRule](s, g) {
		switch rule.Type {
		case traffic.DNAT:
			add(o, traffic.DNAT, rule.ExternalAddresses)
		case traffic.SNAT, traffic.Reflexive:
			add(o, traffic.SNAT, rule.ExternalAddresses)
		}
	}
	for o, service := range each[*wire.VirtualService](s, g) {
		add(o, "Load_Balancer", service.Address)
	}
	return uses
}

func (s *State) usesOf(address netip.Addr) []use {
	return slices.DeleteFunc(s.uses(nil), func(u use) bool { return u.address != address })
}

func (s *State) listUsedAddresses(c *rest.Call, g *gateway) (rest.Reply, *refusal.Refusal) {
	uses, network := s.uses(g), rest.Refer(s.uplink.Ref())
	if s.space == nil {
		uses = slices.Insert(uses, 0, use{address: g.addresses.First, category: "PRIMARY_IP"})
	}
	var items []wire.UsedAddress
	for _, u := range uses {
		if item := (wire.UsedAddress{NetworkRef: network, Address: u.address.String(), Category: u.category}); !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return rest.Listing[wire.UsedAddress]{Fields: map[string]func(wire.UsedAddress) string{
		"ipAddress": func(u wire.UsedAddress) string { return u.Address },
		"category":  func(u wire.UsedAddress) string { return u.Category },
	}}.Page(c, items)
}

// checkExternal refuses external addresses that the gateway may not use. Any other address is the tenant's own affair.
func (s *State) checkExternal(g *gateway, addresses string) *refusal.Refusal {
	r, _ := traffic.ParseAddresses(addresses)
	for _, address := range r.List() {
		if !traffic.External.Contains(address) || g.addresses.Contains(address) {
			continue
		}
		if slices.ContainsFunc(s.usesOf(address), func(u use) bool { return u.by.gateway != g }) {
			return refusal.BadRequest("The IP address %s is in use by another gateway.", address)
		}
		if s.space != nil && s.space.allocationAt(address) != nil {
			continue
		}
		if s.space == nil || !s.switches.UseAllocates {
			return refusal.BadRequest("The IP address %s is not allocated to the gateway %s.", address, g.Name)
		}
		if _, refused := s.space.pick(address.String(), 1); refused != nil {
			return refused
		}
	}
	return nil
}
