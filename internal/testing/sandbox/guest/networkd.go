package guest

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/disk"
)

const (
	networkdFolder = "/etc/systemd/network"
	// networkdMetric is what systemd-networkd gives to a route from DHCP.
	networkdMetric = 1024
)

// networkdLinks reads the files that the user data has written for systemd-networkd.
func networkdLinks(d *disk.Disk) ([]link, error) {
	var links []link
	for _, name := range slices.Concat(d.Paths(networkdFolder), d.Paths("/run/systemd/network")) {
		file, _ := d.Lookup(name)
		// systemd-networkd does not run as root, and skips a file that it cannot read.
		if path.Ext(name) != ".network" || file.Mode&0o004 == 0 {
			continue
		}
		options, err := unit.DeserializeOptions(strings.NewReader(file.Content))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		l := link{file: path.Base(name), metric: networkdMetric}
		for _, option := range options {
			l.set(option)
		}
		// The simulated NICs have no names, so a file that matches by name matches none.
		if l.mac != "" {
			links = append(links, l)
		}
	}
	return links, nil
}

func (l *link) set(option *unit.UnitOption) {
	switch value := option.Value; option.Section + "." + option.Name {
	case "Match.MACAddress", "Match.PermanentMACAddress":
		l.mac = value
	case "Network.DHCP":
		l.dhcp = value == "ipv4" || value == "yes"
	case "Network.Address", "Address.Address":
		l.addresses = append(l.addresses, value)
	case "Network.Gateway", "Route.Gateway":
		l.gateway = value
	case "DHCPv4.ClientIdentifier", "DHCP.ClientIdentifier":
		l.asksByMAC = value == "mac"
	case "DHCPv4.RouteMetric", "DHCP.RouteMetric":
		if metric, err := strconv.Atoi(value); err == nil {
			l.metric = metric
		}
	case "DHCPv4.UseRoutes", "DHCPv4.UseGateway":
		l.ignoresRoutes = value == "no" || value == "false"
	}
}
