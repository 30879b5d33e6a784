package vcdsim

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

const (
	modePool   = "POOL"
	modeDHCP   = "DHCP"
	modeManual = "MANUAL"
	modeNone   = "NONE"
)

type nic struct {
	index              int
	network            *network
	mode, adapter, mac string
	primary, connected bool
	// static is the address from the pool, or the manual one.
	static netip.Addr
	// lease is what the network's DHCP server keeps for this MAC address.
	lease netip.Addr
}

// reportedIP is the address that VCD shows. It knows a static one before the
// first boot, and learns of a DHCP one only from a running guest.
func (n nic) reportedIP(status status) string {
	if n.mode == modeDHCP && status == poweredOn && n.connected {
		return addressText(n.lease)
	}
	return addressText(n.static)
}

func addressText(address netip.Addr) string {
	if !address.IsValid() {
		return ""
	}
	return address.String()
}

type connectionSection struct {
	Primary     int          `xml:"PrimaryNetworkConnectionIndex"`
	Connections []connection `xml:"NetworkConnection"`
}

// connection lacks the MAC address, since VCD ignores the one that a clone asks
// for (resource_vcd_vapp_vm.go in vmware/terraform-provider-vcd).
type connection struct {
	Network   string `xml:"network,attr"`
	Index     int    `xml:"NetworkConnectionIndex"`
	IP        string `xml:"IpAddress"`
	Connected bool   `xml:"IsConnected"`
	Mode      string `xml:"IpAddressAllocationMode"`
	Adapter   string `xml:"NetworkAdapterType"`
}

// nics checks a section against the networks of a vApp and returns the NICs
// that it asks for, as yet without addresses.
func (section *connectionSection) nics(networks []*network) ([]nic, *refusal) {
	var nics []nic
	for _, wanted := range section.Connections {
		n, no := wanted.nic(networks)
		if no != nil {
			return nil, no
		}
		if slices.ContainsFunc(nics, func(other nic) bool { return other.index == n.index }) {
			return nil, invalid("The network connection index %d is used twice.", n.index)
		}
		n.primary = n.index == section.Primary
		nics = append(nics, n)
	}
	if len(nics) > 0 && !slices.ContainsFunc(nics, func(n nic) bool { return n.primary }) {
		return nil, invalid("No network connection has the primary index %d.", section.Primary)
	}
	slices.SortFunc(nics, func(a, b nic) int { return cmp.Compare(a.index, b.index) })
	return nics, nil
}

func (c connection) nic(networks []*network) (nic, *refusal) {
	n := nic{
		index: c.Index, mode: c.Mode, adapter: cmp.Or(c.Adapter, "VMXNET3"), connected: c.Connected,
		network: find(networks, func(n *network) bool { return n.Name == c.Network }),
	}
	switch {
	case !slices.Contains([]string{modePool, modeDHCP, modeManual, modeNone}, n.mode):
		return n, invalid("Invalid IP address allocation mode %q.", n.mode)
	case !slices.Contains([]string{"VMXNET3", "VMXNET3VRDMA", "VMXNET2", "VMXNET", "E1000", "E1000E", "FLEXIBLE", "VLANCE", "SRIOVETHERNETCARD"}, n.adapter):
		return n, invalid("Invalid network adapter type %q.", n.adapter)
	case n.network == nil:
		return n, badRequest(`The entity network "%s" does not exist in the vApp.`, c.Network)
	case n.mode == modeManual:
		n.static, _ = netip.ParseAddr(c.IP)
		if !netip.PrefixFrom(n.network.gateway(), prefixLength).Contains(n.static) {
			return n, badRequest(`The IP address "%s" is not in the network "%s".`, c.IP, c.Network)
		}
	}
	return n, nil
}

// plug gives a VM these NICs. One that stays on its network keeps its MAC and,
// unless its mode changes, its address. On a refusal nothing changes.
func (s *Simulator) plug(v *vm, wanted []nic) *refusal {
	markAddresses(v.nics, false)
	nics := slices.Clone(wanted)
	for i := range nics {
		nics[i].inherit(v.nics)
	}
	for i := range nics {
		if no := s.connect(&nics[i]); no != nil {
			markAddresses(nics[:i], false)
			markAddresses(v.nics, true)
			return no
		}
	}
	v.nics = nics
	return nil
}

func (n *nic) inherit(previous []nic) {
	for _, old := range previous {
		if old.index == n.index && old.network == n.network {
			n.mac = old.mac
			if old.mode == modePool && n.mode == modePool {
				n.static = old.static
			}
		}
	}
}

func (s *Simulator) connect(n *nic) *refusal {
	switch {
	case n.static.IsValid() && n.network.taken[n.static]:
		return badRequest("The following IP/MAC addresses have already been used: %s", n.static)
	case n.static.IsValid():
		n.network.taken[n.static] = true
	case n.mode == modePool:
		if n.static = n.network.take(poolStart, n.network.PoolSize); !n.static.IsValid() {
			// The first sentence is from vmware/terraform-provider-vcd#49.
			return badRequest("There are insufficient IP addresses to complete operation. " +
				"You need to add IP addresses to the network that is associated with the object being created or deployed.")
		}
	}
	if n.network.DHCP {
		n.lease = n.network.take(dhcpStart, maxPoolSize)
	}
	if n.mac == "" {
		s.nicsMade++
		n.mac = fmt.Sprintf("00:50:56:%02x:%02x:%02x", s.nicsMade>>16&0xff, s.nicsMade>>8&0xff, s.nicsMade&0xff)
	}
	return nil
}

func markAddresses(nics []nic, taken bool) {
	for _, n := range nics {
		n.network.taken[n.static], n.network.taken[n.lease] = taken, taken
	}
}

func (c *call) connectionSection(v *vm) *element {
	self := v.ref().below("/networkConnectionSection/", "networkConnectionSection")
	section := c.section("NetworkConnectionSection", self, "Specifies the available VM network connections")
	if primary, ok := v.primaryNIC(); ok {
		section.add(leaf("PrimaryNetworkConnectionIndex", primary.index))
	}
	for _, n := range v.nics {
		section.add(el("NetworkConnection", "network", n.network.Name, "needsCustomization", "false").add(
			leaf("NetworkConnectionIndex", n.index),
			leaf("IpAddress", n.reportedIP(v.status)),
			leaf("IsConnected", n.connected),
			leaf("MACAddress", n.mac),
			leaf("IpAddressAllocationMode", n.mode),
			leaf("NetworkAdapterType", n.adapter),
		))
	}
	return section
}

func (v *vm) primaryNIC() (nic, bool) {
	for _, n := range v.nics {
		if n.primary {
			return n, true
		}
	}
	return nic{}, false
}
