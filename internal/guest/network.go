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
	// mac identifies the NIC, since the names of interfaces depend on the image.
	mac           string
	primary, dhcp bool
	address       netip.Prefix
	// Only the primary NIC has a gateway, DNS servers and search domains.
	gateway netip.Addr
	dns     []netip.Addr
	search  []string
}

// linksOf returns the settings for a VM's NICs, of which the first is the primary one.
func linksOf(nics []spi.NIC, subnets map[string][]spi.Subnet) (links []link, _ error) {
	for i, nic := range nics {
		mac, err := net.ParseMAC(nic.MAC)
		if err != nil {
			return nil, fmt.Errorf("VCD shows no MAC address for the NIC on network %q; if this lasts, delete the Machine to get a new VM", nic.Network)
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

// assign gives the link the address that VCD has assigned to the NIC, and the settings of its subnet.
func (l *link) assign(nic spi.NIC, subnets []spi.Subnet) error {
	if !nic.Address.IsValid() {
		return fmt.Errorf("VCD has assigned no address on network %q; if it has no static pool, use ipMode DHCP", nic.Network)
	}
	i := slices.IndexFunc(subnets, func(s spi.Subnet) bool { return s.Prefix.Contains(nic.Address) })
	if i < 0 {
		return fmt.Errorf("address %s lies in no subnet that VCD shows for network %q; check the network's subnets in VCD, or delete the Machine to get another address", nic.Address, nic.Network)
	}
	subnet := subnets[i]
	l.address = netip.PrefixFrom(nic.Address, subnet.Prefix.Bits())
	if l.primary {
		l.gateway, l.dns = subnet.Gateway, subnet.DNS
		// VCD takes any text for the DNS suffix, so only the words that are domains are kept.
		domains := strings.Fields(strings.ReplaceAll(strings.ToLower(subnet.DNSSuffix), ",", " "))
		l.search = slices.DeleteFunc(domains, func(d string) bool { return len(validation.IsDNS1123Subdomain(strings.TrimSuffix(d, "."))) > 0 })
	}
	return nil
}
