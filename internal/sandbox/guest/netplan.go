package guest

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcdsim"
)

// netplan is the part of a version 2 network configuration that decides whether a guest is reachable.
type netplan struct {
	Version   int                 `json:"version"`
	Ethernets map[string]ethernet `json:"ethernets"`
}

type ethernet struct {
	Match struct {
		MAC string `json:"macaddress"`
	} `json:"match"`
	DHCP      bool     `json:"dhcp4"`
	Addresses []string `json:"addresses"`
	Routes    []route  `json:"routes"`
}

type route struct {
	To  string `json:"to"`
	Via string `json:"via"`
}

// bringUp returns the addresses that the NICs get, the primary NIC's first. That one must work, and
// no setting may be at odds with what VCD has assigned.
func (n *netplan) bringUp(nics []vcdsim.NIC) ([]netip.Addr, error) {
	primary := slices.IndexFunc(nics, func(nic vcdsim.NIC) bool { return nic.Primary })
	if primary < 0 {
		return nil, errors.New("the VM has no primary NIC")
	}
	if n == nil { // Told nothing, cloud-init tries DHCP on one NIC.
		address, err := ethernet{DHCP: true}.address(nics[primary])
		return []netip.Addr{address}, err
	}
	if n.Version != 2 {
		return nil, fmt.Errorf("the network configuration has version %d, not 2", n.Version)
	}

	var first, others []netip.Addr
	for _, name := range slices.Sorted(maps.Keys(n.Ethernets)) {
		settings := n.Ethernets[name]
		i := slices.IndexFunc(nics, func(nic vcdsim.NIC) bool { return strings.EqualFold(nic.MAC, settings.Match.MAC) })
		if i < 0 {
			return nil, fmt.Errorf("%s: no NIC has the MAC address %q", name, settings.Match.MAC)
		}
		address, err := settings.address(nics[i])
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", name, err)
		case i == primary:
			first = append(first, address)
		default:
			others = append(others, address)
		}
	}
	if first == nil {
		return nil, errors.New("the primary NIC is not configured")
	}
	return append(first, others...), nil
}

func (e ethernet) address(nic vcdsim.NIC) (netip.Addr, error) {
	if !nic.Connected {
		return netip.Addr{}, fmt.Errorf("the NIC on network %q is not connected", nic.Network)
	}
	if e.DHCP {
		if nic.DHCPLease == "" {
			return netip.Addr{}, fmt.Errorf("no DHCP server answers on network %q", nic.Network)
		}
		return netip.ParseAddr(nic.DHCPLease)
	}
	if assigned := fmt.Sprintf("%s/%d", nic.IP, nic.PrefixLength); !slices.Contains(e.Addresses, assigned) {
		return netip.Addr{}, fmt.Errorf("it has the addresses %v, but VCD assigned %s", e.Addresses, assigned)
	}
	if gateway := e.gateway(); gateway != nic.Gateway && (nic.Primary || gateway != "") {
		return netip.Addr{}, fmt.Errorf("its default route is by %q, but the gateway is %s", gateway, nic.Gateway)
	}
	return netip.ParseAddr(nic.IP)
}

func (e ethernet) gateway() string {
	for _, r := range e.Routes {
		if r.To == "0.0.0.0/0" || r.To == "default" {
			return r.Via
		}
	}
	return ""
}
