package guest

import (
	"fmt"
	"strings"
)

// networkdFiles returns a file for each NIC. systemd-networkd uses the first file that matches a NIC, so
// the names sort before those of netplan, cloud-init and the image.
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
