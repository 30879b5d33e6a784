package model

import (
	"net/netip"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/request"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

// Every network is a /16. Its pool starts at .0.10, its DHCP range at .128.1.
const (
	PrefixLength = 16
	PoolStart    = 10
	MaxPoolSize  = 30000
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

// Network is an org VDC network, which both VDCs share.
type Network struct {
	NetworkConfig
	ID    string
	Octet int
	Taken map[netip.Addr]bool
}

func (n *Network) Ref() xmldoc.Ref {
	return xmldoc.Ref{Kind: "orgVdcNetwork", Path: "/api/network/" + n.ID, Name: n.Name, URN: "urn:vcloud:network:" + n.ID}
}

// Address returns the address of the network that has this host number.
func (n *Network) Address(host int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, byte(n.Octet & 0xff), byte(host >> 8 & 0xff), byte(host & 0xff)})
}

func (n *Network) Gateway() netip.Addr { return n.Address(1) }

// take claims the first free address of a range. It returns the zero address if there is none.
func (n *Network) take(start, size int) netip.Addr {
	if n.Unfinished || n.Disabled {
		return netip.Addr{}
	}
	for host := start; host < start+size; host++ {
		if address := n.Address(host); !n.Taken[address] {
			n.Taken[address] = true
			return address
		}
	}
	return netip.Addr{}
}

// NetworkOf returns the network of this UUID.
func (w *World) NetworkOf(id string) (*Network, *refusal.Refusal) {
	if n := Find(w.Networks, func(n *Network) bool { return n.ID == id }); n != nil {
		return n, nil
	}
	return nil, refusal.Forbidden("ORG_VDC_NETWORK_VIEW", id)
}

// networksOf returns the org networks that a section connects a vApp to. Each needs a NetworkConfig of the same name
// (AddOrgNetwork in go-vcloud-director).
func (w *World) networksOf(app *VApp, section *request.NetworkConfigSection) ([]*Network, *refusal.Refusal) {
	var networks []*Network
	for _, config := range section.Configs {
		// A network that somebody has fenced by hand may be sent back as it is.
		kept := Find(app.Networks, func(n *Network) bool { return n.Name == config.Name && app.Fences[n] == config.FenceMode })
		if kept != nil && config.FenceMode != "" {
			networks = append(networks, kept)
			continue
		}
		n, refused := w.NetworkOf(config.Parent.ID())
		switch {
		case refused != nil:
			return nil, refused
		case config.FenceMode != "bridged" || config.Name != n.Name:
			return nil, refusal.Invalid("The vApp network %s must be bridged to an org network of the same name.", config.Name)
		case slices.Contains(networks, n):
			return nil, refusal.Invalid("The vApp network %s is listed twice.", config.Name)
		}
		networks = append(networks, n)
	}
	return networks, nil
}

// UpdateNetworks replaces the whole list of a vApp's networks, so a client that omits a network removes it.
func (w *World) UpdateNetworks(by Caller, app *VApp, section request.NetworkConfigSection) (*Task, *refusal.Refusal) {
	networks, refused := w.networksOf(app, &section)
	if refused == nil {
		refused = app.refuseIfNICLosesNetwork(networks)
	}
	if refused != nil {
		return nil, refused
	}
	return w.startOnVApp(by, app, opUpdateNetworks, func() *refusal.Refusal {
		app.Networks = networks
		return nil
	})
}

func (a *VApp) refuseIfNICLosesNetwork(networks []*Network) *refusal.Refusal {
	for _, v := range a.VMs {
		for _, n := range v.NICs {
			if !slices.Contains(networks, n.Network) {
				return refusal.BadRequest(`The network "%s" cannot be removed, because it is in use by VM "%s".`, n.Network.Name, v.Name)
			}
		}
	}
	return nil
}
