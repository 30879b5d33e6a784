// Package network holds the routes of the JSON API for org VDC networks and their DHCP service, and the rules by which a tenant
// makes, changes and deletes them. The networks themselves are in package model, since vApps and VMs connect to them.
//
// Only routed and isolated networks with one IPv4 subnet are simulated.
package network

import (
	"net/http"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

// maxPageSize is the limit of the list of networks in VMware's OpenAPI description.
const maxPageSize = 32

// Routes returns the routes of this package.
func Routes() []rest.Route {
	const all = " /cloudapi/1.0.0/orgVdcNetworks"
	const one = all + "/urn:vcloud:network:{id}"
	return []rest.Route{
		{Name: "GET" + all, Handle: list, Right: model.RightViewNetworks, TakesQuery: true},
		{Name: "POST" + all, Handle: rest.WithJSON(create), JSON: true, Right: model.RightNetworks},
		{Name: "GET" + one, Handle: rest.On(find, get), Right: model.RightViewNetworks},
		{Name: "PUT" + one, Handle: rest.OnWithJSON(find, update), JSON: true, Right: model.RightNetworks},
		// The parameter force is not simulated, so a client that sends it commits a violation.
		{Name: "DELETE" + one, Handle: rest.On(find, remove), Right: model.RightNetworks},
		{Name: "GET" + one + "/allocatedIpAddresses", Handle: rest.On(find, listAddresses), Right: model.RightViewNetworks, TakesQuery: true},
		{Name: "GET" + one + "/dhcp", Handle: rest.On(find, getDHCP), Right: model.RightViewDHCP},
		{Name: "PUT" + one + "/dhcp", Handle: rest.OnWithJSON(find, setDHCP), JSON: true, Right: model.RightDHCP},
		{Name: "DELETE" + one + "/dhcp", Handle: rest.On(find, removeDHCP), Right: model.RightDHCP},
	}
}

func find(c *rest.Call) (*model.Network, *refusal.Refusal) {
	n, refused := c.World.NetworkOf(c.Target)
	if refused != nil {
		return nil, c.World.Missing(string(model.RightViewNetworks), c.Target)
	}
	return n, nil
}

func get(c *rest.Call, n *model.Network) (rest.Reply, *refusal.Refusal) {
	return rest.JSONReply(http.StatusOK, render(c, n)), nil
}

// list takes the filters that the OpenAPI description names. With _context==includeAccessible, a filter on the owner passes every network
// that this VDC can use, whoever owns it.
func list(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	networks := slices.DeleteFunc(slices.Clone(c.World.Networks), func(n *model.Network) bool { return n.Unlisted })
	fields := map[string]func(vdcNetwork) string{
		"id":          func(n vdcNetwork) string { return n.ID },
		"name":        func(n vdcNetwork) string { return n.Name },
		"status":      func(n vdcNetwork) string { return n.Status },
		"ownerRef.id": func(n vdcNetwork) string { return n.OwnerRef.URN() },
		"orgVdc.id":   func(n vdcNetwork) string { return n.OrgVDC.URN() },
		"_context":    func(vdcNetwork) string { return "includeAccessible" },

		"connection.routerRef.id": func(n vdcNetwork) string { return n.Connection.gatewayURN() },
	}
	ownerURN := c.FilterValue("ownerRef.id")
	if in, _ := c.World.VDCByID(xmldoc.FindUUID(ownerURN)); in != nil && c.FilterValue("_context") != "" {
		networks = slices.DeleteFunc(networks, func(n *model.Network) bool { return !n.AvailableIn(in) })
		fields["ownerRef.id"] = func(vdcNetwork) string { return ownerURN }
	}
	var all []vdcNetwork
	for _, n := range networks {
		all = append(all, render(c, n))
	}
	return rest.Listing[vdcNetwork]{Fields: fields, MaxPageSize: maxPageSize}.Page(c, all)
}

// listAddresses shows the addresses that VCD knows of: the gateway's, the static ones, and the leases that running guests report.
func listAddresses(c *rest.Call, n *model.Network) (rest.Reply, *refusal.Refusal) {
	var all []allocatedAddress
	if n.Edge != nil {
		all = append(all, allocatedAddress{
			EntityID: n.Edge.Self.URN, EntityName: "Edge Gateway", IPAddress: n.Router.String(), Deployed: true, AllocationType: "VSM_ALLOCATED",
		})
	}
	for _, app := range c.World.VAppsOn(n) {
		for _, v := range app.VMs {
			for _, nic := range v.NICs {
				if address := nic.ReportedIP(v.Status); nic.Network == n && address != "" {
					all = append(all, allocatedAddress{
						EntityID: v.Self.URN, EntityName: v.Name, VAppName: app.Name, IPAddress: address, Deployed: v.Deployed, AllocationType: "VM_ALLOCATED",
					})
				}
			}
		}
	}
	fields := map[string]func(allocatedAddress) string{"ipAddress": func(a allocatedAddress) string { return a.IPAddress }}
	return rest.Listing[allocatedAddress]{Fields: fields}.Page(c, all)
}
