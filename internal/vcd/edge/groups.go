package edge

import (
	"context"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/collection"
)

// PortProfile is a set of ports that NAT and firewall rules can name. It belongs to the gateway's owner, so other gateways may see it.
type PortProfile struct {
	Meta
	Status Status `json:"status,omitempty"`
	// Ports must hold a single port if a NAT rule is to use the profile.
	Ports []ProtocolPorts `json:"applicationPorts"`

	// CreatePortProfile sets the fields below.

	Scope   string `json:"scope,omitempty"`
	Org     Ref    `json:"orgRef,omitzero"`
	Context string `json:"contextEntityId,omitempty"`
}

// ProtocolPorts is some ports of one protocol.
type ProtocolPorts struct {
	// Protocol is TCP, UDP, ICMPv4 or ICMPv6.
	Protocol string `json:"protocol"`
	// Ports holds numbers, and ranges such as 8000-8080. If it is empty, all ports are meant.
	Ports []string `json:"destinationPorts,omitempty"`
}

func (g *Gateway) portProfiles() collection.Collection[PortProfile, PortProfile] {
	s := &g.state.portProfiles
	return collection.Collection[PortProfile, PortProfile]{
		Session: g.session, Kind: "port profile", Path: root + "/applicationPortProfiles", List: g.PortProfiles, Unseen: &s.unseen, Forget: s.forget,
	}
}

// PortProfiles lists the profiles that the tenant has made for the gateway's owner. It leaves out the hundreds that VCD comes with.
func (g *Gateway) PortProfiles(ctx context.Context, maxAge time.Duration) ([]PortProfile, error) {
	request := filtered(root+"/applicationPortProfiles", "_context=="+g.Owner.ID, "scope==TENANT")
	return sharedList(ctx, g, &g.state.portProfiles.list, maxAge, "port profiles", request)
}

// PortProfile reads any port profile, also one that VCD comes with.
func (g *Gateway) PortProfile(ctx context.Context, id string, maxAge time.Duration) (PortProfile, error) {
	return sharedObject(ctx, g.portProfiles(), &g.state.portProfiles.objects, id, maxAge)
}

// CreatePortProfile makes a port profile.
func (g *Gateway) CreatePortProfile(ctx context.Context, profile PortProfile) (PortProfile, error) {
	profile.Scope, profile.Org, profile.Context = "TENANT", g.Org, g.Owner.ID
	return g.portProfiles().Create(ctx, profile.Identity(), profile)
}

// UpdatePortProfile changes a port profile.
func (g *Gateway) UpdatePortProfile(ctx context.Context, id string, edit func(*PortProfile)) error {
	return g.portProfiles().Update(ctx, id, infallible(edit))
}

// DeletePortProfile deletes a port profile that no rule uses.
func (g *Gateway) DeletePortProfile(ctx context.Context, id string) error {
	return g.portProfiles().Delete(ctx, id)
}

// AwaitPortProfile waits until a port profile is realized.
func (g *Gateway) AwaitPortProfile(ctx context.Context, id string) error {
	return awaitObject(ctx, g.portProfiles(), id, func(p PortProfile) Status { return p.Status })
}

// TypeIPSet is the Type of a firewall group that lists addresses. Other groups name networks or VMs.
const TypeIPSet = "IP_SET"

// IPSet is a firewall group. Firewall rules and pools can name it.
type IPSet struct {
	Meta
	Status Status `json:"status,omitempty"`
	// Addresses are in the forms of ParseRange. A list does not show them.
	Addresses []string `json:"ipAddresses,omitzero"`

	// CreateIPSet sets the fields below.

	Type string `json:"typeValue,omitempty"`
	// Owner is the gateway or, if that belongs to a VDC group, the group.
	Owner Ref `json:"ownerRef,omitzero"`
}

func (g *Gateway) ipSets() collection.Collection[IPSet, IPSet] {
	s := &g.state.ipSets
	return collection.Collection[IPSet, IPSet]{
		Session: g.session, Kind: "IP set", Path: root + "/firewallGroups", List: g.IPSets, Unseen: &s.unseen, Forget: s.forget,
	}
}

// IPSets lists the firewall groups that the gateway can use, without their addresses.
func (g *Gateway) IPSets(ctx context.Context, maxAge time.Duration) ([]IPSet, error) {
	return sharedList(ctx, g, &g.state.ipSets.list, maxAge, "IP sets", filtered(root+"/firewallGroups/summaries", "_context=="+g.ID))
}

// IPSet reads a firewall group with its addresses.
func (g *Gateway) IPSet(ctx context.Context, id string, maxAge time.Duration) (IPSet, error) {
	return sharedObject(ctx, g.ipSets(), &g.state.ipSets.objects, id, maxAge)
}

// CreateIPSet makes an IP set. Like a list, its result lacks the addresses.
func (g *Gateway) CreateIPSet(ctx context.Context, set IPSet) (IPSet, error) {
	set.Type, set.Owner = TypeIPSet, g.Ref()
	return g.ipSets().Create(ctx, set.Identity(), set)
}

// UpdateIPSet changes an IP set.
func (g *Gateway) UpdateIPSet(ctx context.Context, id string, edit func(*IPSet)) error {
	return g.ipSets().Update(ctx, id, infallible(func(set *IPSet) {
		before := set.Addresses
		edit(set)
		switch {
		case len(set.Addresses) > 0:
		case len(before) == 0:
			set.Addresses = before
		default:
			set.Addresses = []string{} // A list that is left out might be kept.
		}
	}))
}

// DeleteIPSet deletes an IP set that no rule or pool uses.
func (g *Gateway) DeleteIPSet(ctx context.Context, id string) error {
	return g.ipSets().Delete(ctx, id)
}

// AwaitIPSet waits until an IP set is realized.
func (g *Gateway) AwaitIPSet(ctx context.Context, id string) error {
	return awaitObject(ctx, g.ipSets(), id, func(s IPSet) Status { return s.Status })
}
