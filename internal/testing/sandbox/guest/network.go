package guest

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// Network is a guest's network, once it is up.
type Network struct {
	// Addresses begins with that of the primary NIC, which also has the default route.
	Addresses []netip.Addr
	// SharedIdentity names the networks on which the guest asks for a lease under an identifier made
	// from /etc/machine-id. Every template is taken to have been booted once, so its clones share it.
	SharedIdentity []string
}

// link is how one NIC is set up.
type link struct {
	// file is the name of the file for systemd-networkd. Of those that match a NIC, the first one wins.
	file string
	mac  string

	dhcp          bool
	asksByMAC     bool
	ignoresRoutes bool
	// metric is that of the default route from DHCP.
	metric int

	addresses []string
	gateway   string
}

// links returns the settings from the datasource and from the disk, in the order in which they are tried.
func (s *System) links(config *netplan, nics []vcdsim.NIC) ([]link, error) {
	links, err := config.render(s.image.renderer)
	if err != nil {
		return nil, err
	}
	if s.image.renderer != ifupdownRenderer {
		written, err := networkdLinks(s.Disk)
		if err != nil {
			return nil, err
		}
		links = append(links, written...)
	}
	for _, l := range links {
		if !slices.ContainsFunc(nics, l.matches) {
			return nil, fmt.Errorf("%s: no NIC has the MAC address %q", l.file, l.mac)
		}
	}
	slices.SortStableFunc(links, func(a, b link) int { return cmp.Compare(a.file, b.file) })

	// Told nothing, an image tries DHCP.
	if config == nil || s.image.renderer == noRenderer {
		for _, nic := range nics {
			if nic.Primary {
				links = append(links, link{file: "the image's default", mac: nic.MAC, dhcp: true, metric: networkdMetric})
			}
		}
	}
	return links, nil
}

func (l link) matches(nic vcdsim.NIC) bool { return strings.EqualFold(nic.MAC, l.mac) }

// ip notes the gateway of "ip route add default via GATEWAY", or of the same with "replace".
func (s *System) ip(args []string) bool {
	if i := slices.Index(args, "via"); i > 0 && i+1 < len(args) && args[i-1] == "default" && !slices.Contains(args, "del") {
		s.addedGateway = args[i+1]
	}
	return true
}

// proxyFile is there if the class names a proxy. The guest is then taken to have no other way out.
const proxyFile = "/etc/vcd-proxy.env"

// aptGet fails behind a proxy, unless apt's own settings name one.
func (s *System) aptGet([]string) bool {
	if _, behindProxy := s.Disk.Lookup(proxyFile); !behindProxy {
		return true
	}
	return slices.ContainsFunc(s.Disk.Paths("/etc/apt/apt.conf.d"), func(name string) bool {
		file, _ := s.Disk.Lookup(name)
		return strings.Contains(file.Content, "Acquire::http::Proxy")
	})
}

// bringUp wants the primary NIC to work and to have the default route, and no setting to be at odds with
// what VCD has assigned.
func (s *System) bringUp(config *netplan, nics []vcdsim.NIC) (Network, error) {
	if !slices.ContainsFunc(nics, func(nic vcdsim.NIC) bool { return nic.Primary }) {
		return Network{}, errors.New("the VM has no primary NIC")
	}
	links, err := s.links(config, nics)
	if err != nil {
		return Network{}, err
	}

	var network Network
	var primary *link
	var others []link
	for _, nic := range nics {
		i := slices.IndexFunc(links, func(l link) bool { return l.matches(nic) })
		if i < 0 {
			continue
		}
		l := links[i]
		if nic.Primary {
			l.gateway = cmp.Or(s.addedGateway, l.gateway)
		}
		address, err := l.address(nic)
		if err != nil {
			return Network{}, fmt.Errorf("%s: %w", l.file, err)
		}
		if nic.Primary {
			primary, network.Addresses = &l, slices.Insert(network.Addresses, 0, address)
		} else {
			others, network.Addresses = append(others, l), append(network.Addresses, address)
		}
		if l.dhcp && !l.asksByMAC {
			network.SharedIdentity = append(network.SharedIdentity, nic.Network)
		}
	}
	if primary == nil {
		return Network{}, errors.New("the primary NIC is not configured")
	}
	return network, checkDefaultRoute(*primary, others)
}

func (l link) address(nic vcdsim.NIC) (netip.Addr, error) {
	if !nic.Connected {
		return netip.Addr{}, fmt.Errorf("the NIC on network %q is not connected", nic.Network)
	}
	if l.dhcp {
		if nic.DHCPLease == "" {
			return netip.Addr{}, fmt.Errorf("no DHCP server answers on network %q", nic.Network)
		}
		return netip.ParseAddr(nic.DHCPLease)
	}
	if assigned := fmt.Sprintf("%s/%d", nic.IP, nic.PrefixLength); !slices.Contains(l.addresses, assigned) {
		return netip.Addr{}, fmt.Errorf("it has the addresses %v, but VCD assigned %s", l.addresses, assigned)
	}
	if l.gateway != nic.Gateway && (nic.Primary || l.gateway != "") {
		return netip.Addr{}, fmt.Errorf("its default route is by %q, but the gateway is %s", l.gateway, nic.Gateway)
	}
	return netip.ParseAddr(nic.IP)
}

// defaultRoute returns the metric of the link's default route, if it has one.
func (l link) defaultRoute() (metric int, exists bool) {
	if l.dhcp {
		return l.metric, !l.ignoresRoutes
	}
	return 0, l.gateway != ""
}

// checkDefaultRoute counts a tie as lost, since a real guest then takes whichever route comes first.
func checkDefaultRoute(primary link, others []link) error {
	best, exists := primary.defaultRoute()
	if !exists {
		return fmt.Errorf("%s: the primary NIC has no default route", primary.file)
	}
	for _, other := range others {
		if metric, exists := other.defaultRoute(); exists && metric <= best {
			return fmt.Errorf("%s: its default route can win over that of the primary NIC", other.file)
		}
	}
	return nil
}
