package network

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
)

// maxDescriptionLength is that of an entity's description in the VCD 9.1 schema.
const maxDescriptionLength = 256

var (
	opCreate = model.Operation{Name: "orgVdcNetworkCreate", Code: "ORG_VDC_NETWORK_CREATE", Duration: model.GatewayTime}
	opUpdate = model.Operation{Name: "orgVdcNetworkUpdate", Code: "ORG_VDC_NETWORK_UPDATE", Duration: model.GatewayTime}
	opDelete = model.Operation{Name: "orgVdcNetworkDelete", Code: "ORG_VDC_NETWORK_DELETE", Duration: model.GatewayTime}
)

// changeOf begins to describe a write to a network. vmware/terraform-provider-vcd holds the gateway's lock for one.
func changeOf(op model.Operation, n *model.Network) model.Change {
	return model.Change{Op: op, Object: &n.Entity, Gateway: n.Edge, MayLockOnlyItself: true}
}

// create records the network at once, as PENDING, so that it holds its name and its subnet while its task runs.
func create(c *rest.Call, body vdcNetwork) (rest.Reply, *refusal.Refusal) {
	w, switches := c.World, c.World.Switches.Gateway
	n := w.NewNetwork(body.Name)
	settings, refused := parse(c, body)
	if refused == nil {
		refused = place(w, n, body)
	}
	if refused != nil {
		return rest.Reply{}, refused
	}
	apply(n, body, settings)
	n.State, n.Unlisted = model.NetworkPending, switches.ListLag > 0
	listLater := func() { after(w, switches.ListLag, func() { n.Unlisted = false }) }

	change := changeOf(opCreate, n)
	change.Refused = cmp.Or(refuseName(w, n, body.Name), refuseOverlap(w, n))
	change.Begin = func() { w.Networks = append(w.Networks, n) }
	change.Effect = func(*model.Task) *refusal.Refusal {
		realize(w, n)
		listLater()
		return nil
	}
	change.Failed = func() {
		n.State = model.NetworkFailed
		listLater()
		if !switches.FailedCreateLeavesObject {
			w.RemoveNetwork(n)
		}
	}
	return c.StartChange(change)
}

// update replaces all settings, so what the body leaves out is lost.
func update(c *rest.Call, n *model.Network, body vdcNetwork) (rest.Reply, *refusal.Refusal) {
	w := c.World
	settings, refused := parse(c, body)
	if refused != nil {
		return rest.Reply{}, refused
	}
	// The resource vcd_network_routed_v2 of vmware/terraform-provider-vcd makes a new network to change either.
	if settings.Router != n.Router || settings.Prefix != n.Prefix {
		return rest.Reply{}, refusal.Invalid("The gateway and the prefix length of a network cannot be changed.")
	}
	if now := render(c, n); body.NetworkType != now.NetworkType || body.Connection.gatewayURN() != now.Connection.gatewayURN() || ownerOf(body) != now.OwnerRef.ID {
		return rest.Reply{}, refusal.Invalid("Changing the type, the edge gateway or the owner of a network is not simulated.")
	}
	change := changeOf(opUpdate, n)
	change.Refused = cmp.Or(refuseName(w, n, body.Name), refusePools(n, settings.Pools))
	change.Effect = func(*model.Task) *refusal.Refusal {
		// A VM may have taken an address since the request.
		if refused := refusePools(n, settings.Pools); refused != nil {
			return refused
		}
		apply(n, body, settings)
		n.State = model.NetworkConfiguring
		realize(w, n)
		return nil
	}
	return c.StartChange(change)
}

func remove(c *rest.Call, n *model.Network) (rest.Reply, *refusal.Refusal) {
	change := changeOf(opDelete, n)
	change.InUse = refuseIfInUse(c.World, n)
	change.Effect = func(*model.Task) *refusal.Refusal {
		refused := refuseIfInUse(c.World, n)
		if refused == nil {
			c.World.RemoveNetwork(n)
		}
		return refused
	}
	return c.StartChange(change)
}

// parse checks what can be checked of a body without the state, and returns its subnet.
func parse(c *rest.Call, body vdcNetwork) (model.Subnet, *refusal.Refusal) {
	var refused *refusal.Refusal
	switch connection := body.Connection; {
	case strings.TrimSpace(body.Name) == "":
		refused = refusal.Invalid("The network needs a name.")
	case len(body.Description) > maxDescriptionLength:
		refused = refusal.BadRequest("The description is longer than %d characters.", maxDescriptionLength)
	case body.NetworkType != routed && body.NetworkType != isolated:
		refused = refusal.Invalid("The network type %q is unknown or not simulated.", body.NetworkType)
	case (body.NetworkType == routed) != (connection.gatewayURN() != ""):
		refused = refusal.Invalid("A routed network needs a connection to an edge gateway, and no other may have one.")
	case connection != nil && connection.TypeValue != "" && c.Version < connectionValueSince:
		refused = refusal.Invalid("The field connectionTypeValue needs API version %s.", connectionValueSince)
	case connection != nil && cmp.Or(connection.TypeValue, connection.Type) != internal:
		refused = refusal.Invalid("The connection type is missing, unknown or not simulated.")
	case len(body.Subnets.Values) != 1 || body.DualSubnet:
		refused = refusal.Invalid("Only a network with one subnet is simulated.")
	default:
		return body.Subnets.Values[0].parse()
	}
	return model.Subnet{}, refused
}

func apply(n *model.Network, body vdcNetwork, settings model.Subnet) {
	n.Name, n.Description, n.Subnet = body.Name, body.Description, settings
	n.RouteAdvertised, n.GuestVLANs = body.RouteAdvertised, body.GuestVLANs
}

func ownerOf(body vdcNetwork) string { return cmp.Or(body.OwnerRef.URN(), body.OrgVDC.URN()) }

// place gives a new network its owner and its gateway. A routed network belongs to the owner of its gateway (the resource
// vcd_network_routed_v2 of vmware/terraform-provider-vcd).
func place(w *model.World, n *model.Network, body vdcNetwork) (refused *refusal.Refusal) {
	owner := ownerOf(body)
	n.VDC = model.Find(w.VDCs, func(v *model.VDC) bool { return v.Ref().URN == owner })
	if w.Group != nil && w.Group.Self.URN == owner {
		n.Group = w.Group
	}
	switch {
	case owner == "":
		return refusal.Invalid("The network needs an ownerRef.")
	case n.VDC == nil && n.Group == nil:
		return w.Missing("ORG_VDC_VIEW", owner)
	case body.NetworkType == isolated:
		return nil
	}
	if n.Edge, refused = w.GatewayOf(body.Connection.gatewayURN()); refused != nil {
		return refused
	}
	return refusal.Unless(n.Edge.OwnerRef().URN == owner, refusal.Invalid(`The edge gateway "%s" does not belong to the owner of the network.`, n.Edge.Name))
}

// refuseName keeps the names of the networks that one VDC can use apart, since a NIC goes by the name.
func refuseName(w *model.World, n *model.Network, name string) *refusal.Refusal {
	if limit := w.Switches.Gateway.MaxNameLength; limit > 0 && len(name) > limit {
		return refusal.BadRequest("The name is longer than %d characters.", limit)
	}
	namesake := model.Find(w.Networks, func(other *model.Network) bool {
		inOneVDC := slices.ContainsFunc(w.VDCs, func(v *model.VDC) bool { return n.AvailableIn(v) && other.AvailableIn(v) })
		return other != n && other.Name == name && inOneVDC
	})
	return refusal.Unless(namesake == nil, refusal.DuplicateName(name))
}

// refuseOverlap refuses a subnet that the gateway already routes elsewhere. No source has VCD's words for that.
func refuseOverlap(w *model.World, n *model.Network) *refusal.Refusal {
	if n.Edge == nil {
		return nil
	}
	for _, other := range w.Networks {
		if other.Edge == n.Edge && other.Prefix.Overlaps(n.Prefix) {
			return refusal.BadRequest(`The subnet %s overlaps with the subnet %s of network "%s".`, n.Prefix, other.Prefix, other.Name)
		}
	}
	return nil
}

// refusePools refuses a static pool that overlaps DHCP's, or that leaves out an address in use. Neither has a source.
func refusePools(n *model.Network, pools model.Ranges) *refusal.Refusal {
	if n.DHCP != nil && slices.ContainsFunc(pools, n.DHCP.Pools.Overlaps) {
		return refusal.BadRequest("The static IP pool overlaps with a DHCP pool.")
	}
	for address, taken := range n.Taken {
		if taken && n.Pools.Contains(address) && !pools.Contains(address) {
			return refusal.BadRequest("An IP range cannot be removed from the static pool while its addresses are allocated.")
		}
	}
	return nil
}

// refuseIfInUse refuses to delete a network to which a vApp is connected, even an empty one (vmware/terraform-provider-vcd#271).
// The words have no source.
func refuseIfInUse(w *model.World, n *model.Network) *refusal.Refusal {
	var names []string
	for _, app := range w.VAppsOn(n) {
		names = append(names, app.Name)
	}
	return refusal.Unless(len(names) == 0, refusal.BadRequest("Network %s cannot be deleted, because it is in use by the following vApps: %s.", n.Name, strings.Join(names, ", ")))
}

// realize makes a network REALIZED: at once, or when the switch RealizeLag says.
func realize(w *model.World, n *model.Network) {
	after(w, w.Switches.Gateway.RealizeLag, func() {
		n.State = model.NetworkRealized
		w.NetworkingChanged()
	})
}

func after(w *model.World, lag time.Duration, work func()) {
	if lag == 0 {
		work()
		return
	}
	w.Clock.After(lag, work)
}
