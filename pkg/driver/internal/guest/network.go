package guest

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// netplan is version 2 of cloud-init's network config. VCD itself gives a pool
// address to the guest only through guest customization, which is switched off.
type netplan struct {
	Version   int                 `json:"version"`
	Ethernets map[string]ethernet `json:"ethernets"`
}

type ethernet struct {
	// Match goes by MAC address, since interface names depend on the image.
	Match struct {
		MAC string `json:"macaddress"`
	} `json:"match"`
	DHCP4       bool           `json:"dhcp4"`
	Addresses   []netip.Prefix `json:"addresses,omitempty"`
	Routes      []route        `json:"routes,omitempty"`
	Nameservers nameservers    `json:"nameservers,omitzero"`
}

type route struct {
	To  string     `json:"to"`
	Via netip.Addr `json:"via"`
}

type nameservers struct {
	Addresses []netip.Addr `json:"addresses,omitempty"`
	Search    []string     `json:"search,omitempty"`
}

func newNetplan(nics []spi.NIC, subnets []spi.Subnet) (*netplan, error) {
	plan := &netplan{Version: 2, Ethernets: map[string]ethernet{}}
	for i, nic := range nics {
		if nic.MAC == "" {
			return nil, fmt.Errorf("VCD shows no MAC address for the NIC on network %q", nic.Network)
		}
		device := ethernet{DHCP4: nic.DHCP}
		device.Match.MAC = strings.ToLower(nic.MAC)
		if !nic.DHCP {
			if err := device.assign(nic, subnets, i == 0); err != nil {
				return nil, err
			}
		}
		plan.Ethernets[fmt.Sprintf("nic%d", i)] = device
	}
	return plan, nil
}

func (e *ethernet) assign(nic spi.NIC, subnets []spi.Subnet, primary bool) error {
	if !nic.Address.IsValid() {
		return fmt.Errorf("VCD has assigned no address on network %q; if it has no static pool, use ipMode DHCP", nic.Network)
	}
	i := slices.IndexFunc(subnets, func(s spi.Subnet) bool { return s.Prefix.Contains(nic.Address) })
	if i < 0 {
		return fmt.Errorf("address %s lies in no subnet that VCD shows for network %q", nic.Address, nic.Network)
	}
	subnet := subnets[i]

	e.Addresses = []netip.Prefix{netip.PrefixFrom(nic.Address, subnet.Prefix.Bits())}
	e.Nameservers.Addresses = subnet.DNS
	if subnet.DNSSuffix != "" {
		e.Nameservers.Search = []string{subnet.DNSSuffix}
	}
	if primary {
		everywhere := "0.0.0.0/0"
		if nic.Address.Is6() {
			everywhere = "::/0"
		}
		e.Routes = []route{{To: everywhere, Via: subnet.Gateway}}
	}
	return nil
}
