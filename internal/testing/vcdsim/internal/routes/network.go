package routes

import (
	"cmp"
	"fmt"
	"net"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

func getNetwork(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	n, refused := c.World.NetworkOf(c.Target)
	if refused != nil {
		return rest.Reply{}, refused
	}
	state, fenceMode := "1", "natRouted"
	if n.Unfinished() {
		state = "0"
	}
	if n.Edge == nil {
		fenceMode = "isolated"
	}
	return c.OK("orgVdcNetwork", c.Resource("OrgVdcNetwork", n.Ref()).With("status", state).Add(
		xmldoc.Leaf("Description", n.Description),
		xmldoc.New("Configuration").Add(ipScopes(n, false), xmldoc.Leaf("FenceMode", fenceMode), xmldoc.Leaf("RetainNetInfoAcrossDeployments", false)),
		xmldoc.Leaf("IsShared", n.Shared || n.Group != nil),
	))
}

func ipScopes(n *model.Network, inherited bool) *xmldoc.Element {
	scope := xmldoc.New("IpScope").Add(xmldoc.Leaf("IsInherited", inherited))
	if !n.HideRouter {
		scope.Add(xmldoc.Leaf("Gateway", n.Router))
	}
	scope.Add(xmldoc.Leaf("Netmask", net.IP(net.CIDRMask(n.Prefix.Bits(), n.Router.BitLen())).String()))
	for i, server := range n.DNS {
		scope.Add(xmldoc.Leaf(fmt.Sprintf("Dns%d", i+1), server))
	}
	ranges := xmldoc.New("IpRanges")
	for _, r := range n.Pools {
		ranges.Add(xmldoc.New("IpRange").Add(xmldoc.Leaf("StartAddress", r.First), xmldoc.Leaf("EndAddress", r.Last)))
	}
	return xmldoc.New("IpScopes").Add(scope.Add(xmldoc.Leaf("DnsSuffix", n.DNSSuffix), xmldoc.Leaf("IsEnabled", !n.Disabled), ranges.UnlessEmpty()))
}

func getVAppNetworks(c *rest.Call, app *model.VApp) (rest.Reply, *refusal.Refusal) {
	return c.OK("networkConfigSection", networkConfigSection(c, app))
}

func networkConfigSection(c *rest.Call, app *model.VApp) *xmldoc.Element {
	self := app.Ref().Below("/networkConfigSection/", "networkConfigSection")
	section := c.Section("NetworkConfigSection", self, "The configuration parameters for logical networks").Add(c.Link("edit", self))
	for _, n := range app.Networks {
		settings := xmldoc.New("Configuration").Add(ipScopes(n, true))
		if app.Fences[n] != "isolated" {
			settings.Add(xmldoc.New("ParentNetwork", "href", fmt.Sprintf("%s/api/admin/network/%s", c.BaseURL, n.ID), "id", n.ID, "name", n.Name))
		}
		section.Add(xmldoc.New("NetworkConfig", "networkName", n.Name).Add(
			settings.Add(xmldoc.Leaf("FenceMode", cmp.Or(app.Fences[n], "bridged")), xmldoc.Leaf("RetainNetInfoAcrossDeployments", false)),
			xmldoc.Leaf("IsDeployed", app.Deployed),
		))
	}
	return section
}

func connectionSection(c *rest.Call, v *model.VM) *xmldoc.Element {
	self := v.Ref().Below("/networkConnectionSection/", "networkConnectionSection")
	section := c.Section("NetworkConnectionSection", self, "Specifies the available VM network connections")
	if primary, ok := v.PrimaryNIC(); ok {
		section.Add(xmldoc.Leaf("PrimaryNetworkConnectionIndex", primary.Index))
	}
	for _, n := range v.NICs {
		section.Add(xmldoc.New("NetworkConnection", "network", n.Network.Name, "needsCustomization", "false").Add(
			xmldoc.Leaf("NetworkConnectionIndex", n.Index),
			xmldoc.Leaf("IpAddress", n.ReportedIP(v.Status)),
			xmldoc.Leaf("IsConnected", n.Connected),
			xmldoc.Leaf("MACAddress", n.MAC),
			xmldoc.Leaf("IpAddressAllocationMode", n.Mode),
			xmldoc.Leaf("NetworkAdapterType", n.Adapter),
		))
	}
	return section
}
