package model

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/request"
)

const (
	ModePool   = "POOL"
	modeDHCP   = "DHCP"
	modeManual = "MANUAL"
	modeNone   = "NONE"
)

// NIC is a network adapter of a VM.
type NIC struct {
	Index              int
	Network            *Network
	Mode, Adapter, MAC string
	Primary, Connected bool
	// static is the address from the pool, or the manual one.
	static netip.Addr
	// Lease is what the network's DHCP server keeps for this MAC address.
	Lease netip.Addr
}

// ReportedIP returns the address that VCD shows. VCD knows a static address before the first boot, but learns of a DHCP
// address only from a running guest.
func (n NIC) ReportedIP(status Status) string {
	if n.Mode == modeDHCP && status == PoweredOn && n.Connected {
		return AddressText(n.Lease)
	}
	return AddressText(n.static)
}

// AddressText returns an address as text, or "" for the zero address.
func AddressText(address netip.Addr) string {
	if !address.IsValid() {
		return ""
	}
	return address.String()
}

// NICsOf checks a section against the networks of a vApp and returns the NICs
// that it asks for, as yet without addresses.
func NICsOf(section *request.ConnectionSection, networks []*Network) ([]NIC, *refusal.Refusal) {
	var nics []NIC
	for _, wanted := range section.Connections {
		n, refused := nicOf(wanted, networks)
		if refused != nil {
			return nil, refused
		}
		if slices.ContainsFunc(nics, func(other NIC) bool { return other.Index == n.Index }) {
			return nil, refusal.Invalid("The network connection index %d is used twice.", n.Index)
		}
		n.Primary = n.Index == section.Primary
		nics = append(nics, n)
	}
	if len(nics) > 0 && !slices.ContainsFunc(nics, func(n NIC) bool { return n.Primary }) {
		return nil, refusal.Invalid("No network connection has the primary index %d.", section.Primary)
	}
	slices.SortFunc(nics, func(a, b NIC) int { return cmp.Compare(a.Index, b.Index) })
	return nics, nil
}

func nicOf(c request.Connection, networks []*Network) (NIC, *refusal.Refusal) {
	n := NIC{
		Index: c.Index, Mode: c.Mode, Adapter: cmp.Or(c.Adapter, "VMXNET3"), Connected: c.Connected,
		Network: Find(networks, func(n *Network) bool { return n.Name == c.Network }),
	}
	switch {
	case !slices.Contains([]string{ModePool, modeDHCP, modeManual, modeNone}, n.Mode):
		return n, refusal.Invalid("Invalid IP address allocation mode %q.", n.Mode)
	case !slices.Contains([]string{"VMXNET3", "VMXNET3VRDMA", "VMXNET2", "VMXNET", "E1000", "E1000E", "FLEXIBLE", "VLANCE", "SRIOVETHERNETCARD"}, n.Adapter):
		return n, refusal.Invalid("Invalid network adapter type %q.", n.Adapter)
	case n.Network == nil:
		return n, refusal.BadRequest(`The entity network "%s" does not exist in the vApp.`, c.Network)
	case n.Mode == modeManual:
		n.static, _ = netip.ParseAddr(c.IP)
		if !n.Network.Prefix.Contains(n.static) {
			return n, refusal.BadRequest(`The IP address "%s" is not in the network "%s".`, c.IP, c.Network)
		}
	}
	return n, nil
}

// SetNICs gives a VM these NICs, with their addresses. A NIC that stays on its network keeps its MAC address and,
// unless its mode changes, its IP address. If the request is refused, nothing changes.
func (w *World) SetNICs(v *VM, wanted []NIC) *refusal.Refusal {
	setAddressesTaken(v.NICs, false)
	nics := slices.Clone(wanted)
	for i := range nics {
		nics[i].keepAddresses(v.NICs)
	}
	for i := range nics {
		if refused := w.connect(&nics[i]); refused != nil {
			setAddressesTaken(nics[:i], false)
			setAddressesTaken(v.NICs, true)
			return refused
		}
	}
	v.NICs = nics
	return nil
}

func (n *NIC) keepAddresses(previous []NIC) {
	for _, old := range previous {
		if old.Index == n.Index && old.Network == n.Network {
			n.MAC = old.MAC
			if old.Mode == ModePool && n.Mode == ModePool {
				n.static = old.static
			}
		}
	}
}

// connect gives a NIC the addresses that it does not have yet.
func (w *World) connect(n *NIC) *refusal.Refusal {
	switch {
	case n.static.IsValid() && n.Network.Taken[n.static]:
		return refusal.BadRequest("The following IP/MAC addresses have already been used: %s", n.static)
	case n.static.IsValid():
		n.Network.Taken[n.static] = true
	case n.Mode == ModePool:
		n.static = n.Network.take(n.Network.Pools)
		if !n.static.IsValid() {
			// The first sentence is from vmware/terraform-provider-vcd#49.
			return refusal.BadRequest("There are insufficient IP addresses to complete operation. " +
				"You need to add IP addresses to the network that is associated with the object being created or deployed.")
		}
	}
	n.Lease = n.Network.take(n.Network.LeasePools())
	if n.MAC == "" {
		w.nicsMade++
		n.MAC = fmt.Sprintf("00:50:56:%02x:%02x:%02x", w.nicsMade>>16&0xff, w.nicsMade>>8&0xff, w.nicsMade&0xff)
	}
	return nil
}

func setAddressesTaken(nics []NIC, taken bool) {
	for _, n := range nics {
		n.Network.Taken[n.static], n.Network.Taken[n.Lease] = taken, taken
	}
}

// PrimaryNIC returns the VM's primary NIC, if it has NICs.
func (v *VM) PrimaryNIC() (NIC, bool) {
	for _, n := range v.NICs {
		if n.Primary {
			return n, true
		}
	}
	return NIC{}, false
}
