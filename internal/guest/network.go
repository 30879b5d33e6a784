package guest

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// secondaryMetric puts a default route from another NIC's DHCP server behind the primary NIC's.
const secondaryMetric = 2048

// dhcpIdentifier makes a guest ask for its lease by MAC address. By default networkd derives
// an identifier from /etc/machine-id, which all clones of a template that was once booted share.
const dhcpIdentifier = "mac"

// link is how the guest is to set up one NIC. VCD itself gives a pool address to
// the guest only through guest customization, which is switched off.
type link struct {
	// mac tells the NIC, since interface names depend on the image.
	mac           string
	primary, dhcp bool
	address       netip.Prefix
	// Only the primary NIC has the rest.
	gateway netip.Addr
	dns     []netip.Addr
	search  []string
}

func linksOf(nics []spi.NIC, subnets map[string][]spi.Subnet) (links []link, _ error) {
	for i, nic := range nics {
		mac, err := net.ParseMAC(nic.MAC)
		if err != nil {
			return nil, fmt.Errorf("VCD shows no MAC address for the NIC on network %q", nic.Network)
		}
		l := link{mac: mac.String(), primary: i == 0, dhcp: nic.DHCP}
		if !nic.DHCP {
			if err := l.assign(nic, subnets[nic.Network]); err != nil {
				return nil, err
			}
		}
		links = append(links, l)
	}
	return links, nil
}

func (l *link) assign(nic spi.NIC, subnets []spi.Subnet) error {
	if !nic.Address.IsValid() {
		return fmt.Errorf("VCD has assigned no address on network %q; if it has no static pool, use ipMode DHCP", nic.Network)
	}
	i := slices.IndexFunc(subnets, func(s spi.Subnet) bool { return s.Prefix.Contains(nic.Address) })
	if i < 0 {
		return fmt.Errorf("address %s lies in no subnet that VCD shows for network %q", nic.Address, nic.Network)
	}
	subnet := subnets[i]
	l.address = netip.PrefixFrom(nic.Address, subnet.Prefix.Bits())
	if l.primary {
		l.gateway, l.dns = subnet.Gateway, subnet.DNS
		// VCD takes any text for the suffix.
		domains := strings.Fields(strings.ReplaceAll(strings.ToLower(subnet.DNSSuffix), ",", " "))
		l.search = slices.DeleteFunc(domains, func(d string) bool { return len(validation.IsDNS1123Subdomain(strings.TrimSuffix(d, "."))) > 0 })
	}
	return nil
}

// networkdFiles are named to sort before those of netplan, cloud-init and the image, since the first file that matches a NIC wins.
func networkdFiles(links []link) (files []File) {
	for i, l := range links {
		files = append(files, File{fmt.Sprintf("%s05-vcd-nic%d.network", networkdDir, i), 0o644, l.networkdFile()})
	}
	return files
}

func (l link) networkdFile() string {
	lines := []string{"[Match]", "MACAddress=" + l.mac, "Type=ether", "", "[Network]"}
	if l.dhcp {
		lines = append(lines, "DHCP=ipv4")
	} else {
		lines = append(lines, "Address="+l.address.String())
	}
	if l.gateway.IsValid() {
		lines = append(lines, "Gateway="+l.gateway.String())
	}
	for _, server := range l.dns {
		lines = append(lines, "DNS="+server.String())
	}
	if len(l.search) > 0 {
		lines = append(lines, "Domains="+strings.Join(l.search, " "))
	}
	if l.dhcp {
		lines = append(lines, "", "[DHCPv4]", "ClientIdentifier="+dhcpIdentifier, "UseMTU=yes")
		if l.primary {
			lines = append(lines, "UseDomains=yes")
		} else {
			lines = append(lines, fmt.Sprint("RouteMetric=", secondaryMetric), "UseDNS=no")
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

// netplan is version 2 of cloud-init's network config.
type netplan struct {
	Version   int                 `json:"version"`
	Ethernets map[string]ethernet `json:"ethernets"`
}

type ethernet struct {
	Match struct {
		MAC string `json:"macaddress"`
	} `json:"match"`
	DHCP4          bool   `json:"dhcp4"`
	DHCPIdentifier string `json:"dhcp-identifier,omitempty"`
	Overrides      struct {
		RouteMetric int  `json:"route-metric,omitempty"`
		UseDNS      bool `json:"use-dns"`
		// UseDomains is text in cloud-init's schema.
		UseDomains bool `json:"use-domains,string"`
	} `json:"dhcp4-overrides,omitzero"`
	Addresses   []netip.Prefix `json:"addresses,omitempty"`
	Routes      []route        `json:"routes,omitempty"`
	Nameservers struct {
		Addresses []netip.Addr `json:"addresses,omitempty"`
		Search    []string     `json:"search,omitempty"`
	} `json:"nameservers,omitzero"`
}

type route struct {
	To  string     `json:"to"`
	Via netip.Addr `json:"via"`
}

func newNetplan(links []link) *netplan {
	plan := &netplan{Version: 2, Ethernets: map[string]ethernet{}}
	for i, l := range links {
		device := ethernet{DHCP4: l.dhcp}
		device.Match.MAC = l.mac
		device.Nameservers.Addresses, device.Nameservers.Search = l.dns, l.search
		if l.dhcp {
			device.DHCPIdentifier = dhcpIdentifier
			device.Overrides.UseDNS, device.Overrides.UseDomains = l.primary, l.primary
		} else {
			device.Addresses = []netip.Prefix{l.address}
		}
		if l.dhcp && !l.primary {
			device.Overrides.RouteMetric = secondaryMetric
		}
		if l.gateway.Is4() {
			device.Routes = []route{{To: "0.0.0.0/0", Via: l.gateway}}
		} else if l.gateway.Is6() {
			device.Routes = []route{{To: "::/0", Via: l.gateway}}
		}
		plan.Ethernets[fmt.Sprintf("nic%d", i)] = device
	}
	return plan
}
