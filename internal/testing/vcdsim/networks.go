package vcdsim

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/network"
)

// In a network that AddNetwork makes, the static pool begins at the tenth address, and the DHCP pool in the upper half.
const (
	poolStart   = 10
	maxPoolSize = 30000
)

// NetworkConfig describes an org VDC network that the provider adds.
type NetworkConfig struct {
	Name, Description string
	// CIDR is the subnet, a /27 or larger. If it is empty, the network gets the next /16 after 10.21.0.0.
	// The first address is the router's, and the next two are those of the DNS servers.
	CIDR string
	// Gateway names the edge gateway. Empty means the default one.
	Gateway string
	// PoolSize is the number of addresses in the static pool. It is cut to 30000, and to the lower half of the subnet.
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

// OrgNetwork is a copy of an org VDC network.
type OrgNetwork struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Status      string `json:"status"`
	// Owner is the name of a VDC or a VDC group, and EdgeGateway is empty for an isolated network.
	Owner       string   `json:"owner"`
	EdgeGateway string   `json:"edgeGateway"`
	CIDR        string   `json:"cidr"`
	Router      string   `json:"router"`
	DNS         []string `json:"dns"`
	DNSSuffix   string   `json:"dnsSuffix"`
	// A pool has the form 10.20.0.10-10.20.0.99. DHCPPools is empty while no DHCP server answers.
	Pools     []string `json:"pools"`
	DHCPPools []string `json:"dhcpPools"`
	DHCPDNS   []string `json:"dhcpDNS"`
	// VApps are the names of the vApps that are connected to the network.
	VApps []string `json:"vApps"`
}

// AddNetwork adds a network that both VDCs can use. It panics at an invalid CIDR, or an unknown gateway.
func (s *Simulator) AddNetwork(config NetworkConfig) {
	w := s.world
	w.Clock.Lock()
	defer w.Clock.Unlock()
	prefix := netip.MustParsePrefix(cmp.Or(config.CIDR, fmt.Sprintf("10.%d.0.0/16", 20+len(w.Networks))))
	half := 1 << (31 - prefix.Bits())

	n := w.NewNetwork(config.Name)
	n.Description, n.VDC, n.Group, n.Shared = config.Description, w.VDCs[0], w.Group, true
	n.Subnet = model.Subnet{
		Prefix: prefix, Router: model.Host(prefix, 1), HideRouter: config.NoGateway, DNSSuffix: Org + ".example", Disabled: config.Disabled,
	}
	if !config.NoDNS {
		n.DNS = []netip.Addr{model.Host(prefix, 2), model.Host(prefix, 3)}
	}
	if size := min(config.PoolSize, maxPoolSize, half-poolStart); size > 0 {
		n.Pools = model.Ranges{model.RangeOf(prefix, poolStart, size)}
	}
	if config.DHCP {
		pool := model.RangeOf(prefix, half+1, min(maxPoolSize, half-2))
		n.DHCP = &model.DHCP{Enabled: true, Mode: network.ModeEdge, Pools: model.Ranges{pool}, DNS: n.DNS, LeaseSeconds: network.DefaultLeaseSeconds}
	}
	if config.Unfinished {
		n.State = model.NetworkPending
	}
	if !config.Isolated {
		name := cmp.Or(config.Gateway, Gateway)
		if n.Edge = model.Find(w.Gateways, func(g *model.Gateway) bool { return g.Name == name }); n.Edge == nil {
			panic(fmt.Sprintf("vcdsim: no edge gateway is named %q", name))
		}
	}
	w.Networks = append(w.Networks, n)
	w.NetworkingChanged()
}

// Networks returns all org VDC networks, oldest first.
func (s *Simulator) Networks() []OrgNetwork {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	all := []OrgNetwork{}
	for _, n := range s.world.Networks {
		out := OrgNetwork{
			ID: n.Self.URN, Name: n.Name, Description: n.Description, Status: n.State, Owner: n.OwnerRef().Name,
			CIDR: n.Prefix.String(), Router: n.Router.String(), DNS: network.Texts(n.DNS), DNSSuffix: n.DNSSuffix,
			Pools: network.Texts(n.Pools), DHCPPools: network.Texts(n.LeasePools()), DHCPDNS: []string{}, VApps: []string{},
		}
		if n.Edge != nil {
			out.EdgeGateway = n.Edge.Name
		}
		if n.DHCP != nil {
			out.DHCPDNS = network.Texts(n.DHCP.DNS)
		}
		for _, app := range s.world.VAppsOn(n) {
			out.VApps = append(out.VApps, app.Name)
		}
		all = append(all, out)
	}
	return all
}

// RemoveNetwork deletes a network, as its owner can by hand, unless a vApp is connected to it.
func (s *Simulator) RemoveNetwork(name string) error {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	n := model.Find(s.world.Networks, func(n *model.Network) bool { return n.Name == name })
	switch {
	case n == nil:
		return fmt.Errorf("no network is named %q", name)
	case len(s.world.VAppsOn(n)) > 0:
		return fmt.Errorf("network %q is in use", name)
	}
	s.world.RemoveNetwork(n)
	s.world.NetworkingChanged()
	return nil
}
