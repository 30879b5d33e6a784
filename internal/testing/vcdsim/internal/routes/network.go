package routes

import (
	"cmp"
	"fmt"
	"net/http"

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
	if n.Unfinished {
		state = "0"
	}
	if n.Isolated {
		fenceMode = "isolated"
	}
	return c.OK("orgVdcNetwork", c.Resource("OrgVdcNetwork", n.Ref()).With("status", state).Add(
		xmldoc.New("Configuration").Add(ipScopes(n, false), xmldoc.Leaf("FenceMode", fenceMode), xmldoc.Leaf("RetainNetInfoAcrossDeployments", false)),
		xmldoc.Leaf("IsShared", true),
	))
}

// getNetworkUsage answers with part of an OpenApiOrgVdcNetwork (types/v56 in go-vcloud-director).
func getNetworkUsage(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	n, refused := c.World.NetworkOf(c.Target)
	if refused != nil {
		return rest.Reply{}, refused
	}
	used := 0
	for host := model.PoolStart; host < model.PoolStart+n.PoolSize; host++ {
		if n.Taken[n.Address(host)] {
			used++
		}
	}
	return rest.JSONReply(http.StatusOK, map[string]any{"id": n.Ref().URN, "name": n.Name, "totalIpCount": n.PoolSize, "usedIpCount": used}), nil
}

func ipScopes(n *model.Network, inherited bool) *xmldoc.Element {
	scope := xmldoc.New("IpScope").Add(xmldoc.Leaf("IsInherited", inherited))
	if !n.NoGateway {
		scope.Add(xmldoc.Leaf("Gateway", n.Gateway()))
	}
	scope.Add(xmldoc.Leaf("Netmask", "255.255.0.0"))
	if !n.NoDNS {
		scope.Add(xmldoc.Leaf("Dns1", n.Address(2)), xmldoc.Leaf("Dns2", n.Address(3)))
	}
	scope.Add(xmldoc.Leaf("DnsSuffix", model.OrgName+".example"), xmldoc.Leaf("IsEnabled", !n.Disabled))
	if n.PoolSize > 0 {
		scope.Add(xmldoc.New("IpRanges").Add(xmldoc.New("IpRange").Add(
			xmldoc.Leaf("StartAddress", n.Address(model.PoolStart)),
			xmldoc.Leaf("EndAddress", n.Address(model.PoolStart+n.PoolSize-1)),
		)))
	}
	return xmldoc.New("IpScopes").Add(scope)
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
