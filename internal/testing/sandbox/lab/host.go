package lab

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
)

// NIC is a network adapter of a host.
type NIC struct {
	MAC net.HardwareAddr
	// Gateway names the network, by its gateway's address and its prefix length.
	Gateway netip.Prefix
	// Lease is what DHCP offers. If it is not valid, DHCP does not answer.
	Lease     netip.Addr
	Connected bool
}

// Host is a network namespace that is plugged into the lab. Its devices are eth0, eth1 and so on,
// and whatever runs there must bring them up.
type Host struct {
	*Namespace
	lab  *Lab
	nics []NIC
	// ports are the lab's ends of the cables.
	ports  []netlink.Link
	routes []*netlink.Route
}

// AddHost plugs a new host into the networks of its NICs.
func (l *Lab) AddHost(nics []NIC) (*Host, error) {
	namespace, err := newNamespace()
	if err != nil {
		return nil, err
	}
	h := &Host{Namespace: namespace, lab: l, nics: nics}
	for i, nic := range nics {
		if err := h.plug(fmt.Sprint("eth", i), nic); err != nil {
			h.Remove()
			return nil, fmt.Errorf("plug %s into %s: %w", nic.MAC, nic.Gateway.Masked(), err)
		}
	}
	return h, nil
}

func (h *Host) plug(device string, nic NIC) error {
	l := h.lab
	l.mu.Lock()
	defer l.mu.Unlock()
	bridge, err := l.bridge(nic.Gateway)
	if err != nil {
		return err
	}

	l.ports++
	port := netlink.NewVeth(netlink.NewLinkAttrs())
	port.Name = fmt.Sprint("port", l.ports)
	port.PeerName, port.PeerHardwareAddr, port.PeerNamespace = device, nic.MAC, netlink.NsFd(h.handle)
	if err := l.links.LinkAdd(port); err != nil {
		return err
	}
	h.ports = append(h.ports, port)
	if !nic.Connected {
		return nil
	}
	l.leases[nic.MAC.String()] = nic.Lease
	return errors.Join(l.links.LinkSetMasterByIndex(port, bridge.Attrs().Index), l.links.LinkSetUp(port))
}

// Route has the gateway send the traffic for a range to one of the host's addresses.
func (h *Host) Route(to netip.Prefix, via netip.Addr) error {
	route := &netlink.Route{Dst: ipNet(to), Gw: via.AsSlice()}
	if err := h.lab.links.RouteAdd(route); err != nil {
		return fmt.Errorf("route %s by way of %s: %w", to, via, err)
	}
	h.routes = append(h.routes, route)
	return nil
}

// Unplug takes the host off the network for good. The kernel would remove its devices only some
// time after its namespace has gone, and by then the next boot may be using their addresses.
func (h *Host) Unplug() {
	l := h.lab
	l.mu.Lock()
	defer l.mu.Unlock()
	// These fail only for what is gone already, as when a guest has deleted its own device.
	for _, route := range h.routes {
		_ = l.links.RouteDel(route)
	}
	for _, port := range h.ports {
		_ = l.links.LinkDel(port)
	}
	for _, nic := range h.nics {
		delete(l.leases, nic.MAC.String())
	}
	h.routes, h.ports, h.nics = nil, nil, nil
}

// Remove unplugs the host and lets go of its namespace.
func (h *Host) Remove() {
	h.Unplug()
	h.close()
}
