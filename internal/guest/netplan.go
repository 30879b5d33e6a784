package guest

import (
	"fmt"
	"net/netip"
)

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
