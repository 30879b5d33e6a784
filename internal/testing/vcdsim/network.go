package vcdsim

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
)

// Every network is a /16. Its pool starts at .0.10, its DHCP range at .128.1.
const (
	prefixLength = 16
	poolStart    = 10
	maxPoolSize  = 30000
	dhcpStart    = 128<<8 + 1
)

// NetworkConfig describes an org VDC network.
type NetworkConfig struct {
	Name string
	// PoolSize is the number of addresses in the static pool, 30000 at most.
	PoolSize int
	// DHCP says whether a DHCP server answers on the network.
	DHCP bool
	// NoGateway and NoDNS leave those settings out of the subnet.
	NoGateway, NoDNS bool
	// Isolated makes it a network without an edge gateway.
	Isolated bool
	// Unfinished gives it the status 0, and Disabled disables its subnet. VCD then assigns no address on it.
	Unfinished, Disabled bool
}

type network struct {
	NetworkConfig
	id    string
	octet int
	taken map[netip.Addr]bool
}

// AddNetwork adds a network to both VDCs, on the next /16 after 10.21.0.0.
func (s *Simulator) AddNetwork(config NetworkConfig) {
	s.mu.Lock()
	defer s.unlock()
	config.PoolSize = min(config.PoolSize, maxPoolSize)
	s.networks = append(s.networks, &network{NetworkConfig: config, id: s.newID(), octet: 20 + len(s.networks), taken: map[netip.Addr]bool{}})
}

func (n *network) ref() ref {
	return ref{kind: "orgVdcNetwork", path: "/api/network/" + n.id, name: n.Name, urn: "urn:vcloud:network:" + n.id}
}

func (n *network) address(host int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, byte(n.octet & 0xff), byte(host >> 8 & 0xff), byte(host & 0xff)})
}

func (n *network) gateway() netip.Addr { return n.address(1) }

// take claims the first free address of a range. It is invalid if there is none.
func (n *network) take(start, size int) netip.Addr {
	if n.Unfinished || n.Disabled {
		return netip.Addr{}
	}
	for host := start; host < start+size; host++ {
		if address := n.address(host); !n.taken[address] {
			n.taken[address] = true
			return address
		}
	}
	return netip.Addr{}
}

func (n *network) scopes(inherited bool) *element {
	scope := el("IpScope").add(leaf("IsInherited", inherited))
	if !n.NoGateway {
		scope.add(leaf("Gateway", n.gateway()))
	}
	scope.add(leaf("Netmask", "255.255.0.0"))
	if !n.NoDNS {
		scope.add(leaf("Dns1", n.address(2)), leaf("Dns2", n.address(3)))
	}
	scope.add(leaf("DnsSuffix", Org+".example"), leaf("IsEnabled", !n.Disabled))
	if n.PoolSize > 0 {
		scope.add(el("IpRanges").add(el("IpRange").add(
			leaf("StartAddress", n.address(poolStart)),
			leaf("EndAddress", n.address(poolStart+n.PoolSize-1)),
		)))
	}
	return el("IpScopes").add(scope)
}

func (s *Simulator) networkOf(id string) (*network, *refusal) {
	if n := find(s.networks, func(n *network) bool { return n.id == id }); n != nil {
		return n, nil
	}
	return nil, forbidden("ORG_VDC_NETWORK_VIEW", id)
}

func (s *Simulator) getNetwork(c *call) (reply, *refusal) {
	n, no := s.networkOf(c.target)
	if no != nil {
		return reply{}, no
	}
	state, fenceMode := "1", "natRouted"
	if n.Unfinished {
		state = "0"
	}
	if n.Isolated {
		fenceMode = "isolated"
	}
	return c.ok("orgVdcNetwork", c.resource("OrgVdcNetwork", n.ref()).with("status", state).add(
		el("Configuration").add(n.scopes(false), leaf("FenceMode", fenceMode), leaf("RetainNetInfoAcrossDeployments", false)),
		leaf("IsShared", true),
	))
}

// getNetworkUsage answers with part of an OpenApiOrgVdcNetwork (types/v56 in go-vcloud-director).
func (s *Simulator) getNetworkUsage(c *call) (reply, *refusal) {
	n, no := s.networkOf(c.target)
	if no != nil {
		return reply{}, no
	}
	used := 0
	for host := poolStart; host < poolStart+n.PoolSize; host++ {
		if n.taken[n.address(host)] {
			used++
		}
	}
	return jsonReply(http.StatusOK, map[string]any{"id": n.ref().urn, "name": n.Name, "totalIpCount": n.PoolSize, "usedIpCount": used}), nil
}

type networkConfigSection struct {
	Configs []struct {
		Name      string    `xml:"networkName,attr"`
		Parent    reference `xml:"Configuration>ParentNetwork"`
		FenceMode string    `xml:"Configuration>FenceMode"`
	} `xml:"NetworkConfig"`
}

// bridged returns the org networks that a vApp is to reach. Each needs a
// NetworkConfig of the same name (AddOrgNetwork in go-vcloud-director).
func (s *Simulator) bridged(app *vApp, section *networkConfigSection) ([]*network, *refusal) {
	var networks []*network
	for _, config := range section.Configs {
		// A network that somebody has fenced by hand may be sent back as it is.
		if kept := find(app.networks, func(n *network) bool { return n.Name == config.Name && app.fences[n] == config.FenceMode }); kept != nil && config.FenceMode != "" {
			networks = append(networks, kept)
			continue
		}
		n, no := s.networkOf(config.Parent.id())
		switch {
		case no != nil:
			return nil, no
		case config.FenceMode != "bridged" || config.Name != n.Name:
			return nil, invalid("The vApp network %s must be bridged to an org network of the same name.", config.Name)
		case slices.Contains(networks, n):
			return nil, invalid("The vApp network %s is listed twice.", config.Name)
		}
		networks = append(networks, n)
	}
	return networks, nil
}

func getVAppNetworks(c *call, app *vApp) (reply, *refusal) {
	return c.ok("networkConfigSection", c.networkConfigSection(app))
}

// putVAppNetworks replaces the whole list, so a client that omits a network
// removes it.
func (s *Simulator) putVAppNetworks(c *call, app *vApp) (reply, *refusal) {
	section, no := decode[networkConfigSection](c)
	if no != nil {
		return reply{}, no
	}
	networks, no := s.bridged(app, &section)
	if no == nil {
		no = app.keepsNICsConnected(networks)
	}
	if no != nil {
		return reply{}, no
	}
	return s.startOnVApp(c, app, opUpdateNetworks, func() *refusal {
		app.networks = networks
		return nil
	})
}

func (a *vApp) keepsNICsConnected(networks []*network) *refusal {
	for _, v := range a.vms {
		for _, n := range v.nics {
			if !slices.Contains(networks, n.network) {
				return badRequest(`The network "%s" cannot be removed, because it is in use by VM "%s".`, n.network.Name, v.name)
			}
		}
	}
	return nil
}

func (c *call) networkConfigSection(app *vApp) *element {
	self := app.ref().below("/networkConfigSection/", "networkConfigSection")
	section := c.section("NetworkConfigSection", self, "The configuration parameters for logical networks").add(c.link("edit", self))
	for _, n := range app.networks {
		settings := el("Configuration").add(n.scopes(true))
		if app.fences[n] != "isolated" {
			settings.add(el("ParentNetwork", "href", fmt.Sprintf("%s/api/admin/network/%s", c.base, n.id), "id", n.id, "name", n.Name))
		}
		section.add(el("NetworkConfig", "networkName", n.Name).add(
			settings.add(leaf("FenceMode", cmp.Or(app.fences[n], "bridged")), leaf("RetainNetInfoAcrossDeployments", false)),
			leaf("IsDeployed", app.deployed),
		))
	}
	return section
}
