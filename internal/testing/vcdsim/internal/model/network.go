package model

import (
	"net/netip"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/request"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

// These are the states of a network (OrgVdcNetworkStatus in VMware's OpenAPI description).
const (
	NetworkPending     = "PENDING"
	NetworkConfiguring = "CONFIGURING"
	NetworkRealized    = "REALIZED"
	NetworkFailed      = "REALIZATION_FAILED"
)

var opAttachNetwork = Operation{Name: "networkUpdateNetwork", Code: "NETWORK_UPDATE_NETWORK"}

// Network is an org VDC network.
type Network struct {
	Entity
	Subnet
	// Edge is nil for an isolated network.
	Edge *Gateway
	// VDC owns the network, unless Group does. Shared offers it to the other VDCs too.
	VDC    *VDC
	Group  *VDCGroup
	Shared bool
	// DHCP is nil until it has been set up.
	DHCP  *DHCP
	State string
	// RouteAdvertised and GuestVLANs are only stored.
	RouteAdvertised, GuestVLANs bool
	// Unlisted keeps a new network out of the JSON API's list.
	Unlisted bool
	Taken    map[netip.Addr]bool
}

// Subnet is the one subnet of a network.
type Subnet struct {
	Prefix netip.Prefix
	// Router is the address of the default gateway. HideRouter leaves it out of the XML.
	Router     netip.Addr
	HideRouter bool
	DNS        []netip.Addr
	DNSSuffix  string
	// Pools make up the static pool.
	Pools    Ranges
	Disabled bool
}

// DHCP is the DHCP service of a network.
type DHCP struct {
	Enabled bool
	Mode    string
	// Address is that of the server, in the mode NETWORK.
	Address      netip.Addr
	Pools        Ranges
	DNS          []netip.Addr
	LeaseSeconds int64
}

// NewNetwork makes a network that is not yet part of the world.
func (w *World) NewNetwork(name string) *Network {
	id := w.NewID()
	return &Network{State: NetworkRealized, Taken: map[netip.Addr]bool{}, Entity: Entity{
		ID: id, Name: name, Created: time.Now(),
		Self: xmldoc.Ref{Kind: "orgVdcNetwork", Path: "/api/network/" + id, URN: "urn:vcloud:network:" + id},
	}}
}

// OwnerRef refers to the VDC or the VDC group that owns the network.
func (n *Network) OwnerRef() xmldoc.Ref {
	if n.Group != nil {
		return n.Group.Ref()
	}
	return n.VDC.Ref()
}

// AvailableIn reports whether the vApps of a VDC can connect to the network.
func (n *Network) AvailableIn(v *VDC) bool { return n.Group != nil || n.Shared || n.VDC == v }

// Unfinished reports whether the network has never worked. VCD assigns no address on such a one.
func (n *Network) Unfinished() bool { return n.State == NetworkPending || n.State == NetworkFailed }

// UsedOf returns how many addresses of the ranges are in use.
func (n *Network) UsedOf(ranges Ranges) (used int) {
	for address, taken := range n.Taken {
		if taken && ranges.Contains(address) {
			used++
		}
	}
	return used
}

// LeasePools returns the ranges from which DHCP gives addresses now.
func (n *Network) LeasePools() Ranges {
	if n.DHCP == nil || !n.DHCP.Enabled {
		return nil
	}
	return n.DHCP.Pools
}

// take claims the first free address of the ranges. It returns the zero address if there is none.
func (n *Network) take(ranges Ranges) netip.Addr {
	if n.Unfinished() || n.Disabled {
		return netip.Addr{}
	}
	for _, r := range ranges {
		for address := r.First; r.Contains(address); address = address.Next() {
			if !n.Taken[address] {
				n.Taken[address] = true
				return address
			}
		}
	}
	return netip.Addr{}
}

// SetDHCP replaces a network's DHCP service, which may be nil. A NIC whose lease is in none of the new pools gets another.
func (w *World) SetDHCP(n *Network, dhcp *DHCP) {
	n.DHCP = dhcp
	for _, app := range w.VAppsOn(n) {
		for _, v := range app.VMs {
			for i := range v.NICs {
				if nic := &v.NICs[i]; nic.Network == n && !n.LeasePools().Contains(nic.Lease) {
					delete(n.Taken, nic.Lease)
					nic.Lease = n.take(n.LeasePools())
					w.VMChanged(v)
				}
			}
		}
	}
}

// VAppsOn returns the vApps that are connected to a network, by name.
func (w *World) VAppsOn(n *Network) []*VApp {
	return slices.DeleteFunc(w.SortedVApps(), func(app *VApp) bool { return !slices.Contains(app.Networks, n) })
}

// RemoveNetwork takes a network out of the world.
func (w *World) RemoveNetwork(n *Network) {
	n.Gone, w.Networks = true, Without(w.Networks, n)
}

// lockNetworksOf keeps the networks of a new vApp busy for a while after its task has ended, as in
// vmware/cloud-provider-for-cloud-director#112.
func (w *World) lockNetworksOf(app *VApp) {
	if length := w.Switches.Gateway.NetworkLockAfterCompose; length > 0 {
		for _, n := range app.Networks {
			w.Clock.After(length, w.Occupy(&n.Entity, opAttachNetwork, app.Owner))
		}
	}
}

// refuseIfNetworkLocked refuses to recompose a vApp while one of its networks is busy, where networks are locked at all.
func (w *World) refuseIfNetworkLocked(app *VApp) *refusal.Refusal {
	for _, n := range app.Networks {
		if busy := n.RefuseIfLocked(); busy != nil && w.Switches.Gateway.NetworkLockAfterCompose > 0 {
			return busy
		}
	}
	return nil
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
		case !n.AvailableIn(app.VDC):
			return nil, refusal.BadRequest(`The network "%s" is not available in VDC "%s".`, n.Name, app.VDC.Name)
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
