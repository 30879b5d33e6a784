package guest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/disk"
)

// netplan is the part of a version 2 network config that decides whether a guest is reachable.
type netplan struct {
	Version   int                 `json:"version"`
	Ethernets map[string]ethernet `json:"ethernets"`
}

type ethernet struct {
	Match struct {
		MAC string `json:"macaddress"`
	} `json:"match"`
	DHCP       bool   `json:"dhcp4"`
	Identifier string `json:"dhcp-identifier"`
	Overrides  struct {
		RouteMetric int   `json:"route-metric"`
		UseRoutes   *bool `json:"use-routes"`
	} `json:"dhcp4-overrides"`
	Addresses []string `json:"addresses"`
	Gateway   string   `json:"gateway4"`
	Routes    []struct {
		To  string `json:"to"`
		Via string `json:"via"`
	} `json:"routes"`
}

// netplanMetric is what netplan gives to a route from DHCP.
const netplanMetric = 100

// render returns what an image with this renderer makes of the config.
func (n *netplan) render(r renderer) ([]link, error) {
	if n == nil || r == noRenderer {
		return nil, nil
	}
	if n.Version != 2 {
		return nil, fmt.Errorf("the network configuration has version %d, not 2", n.Version)
	}
	var links []link
	for _, name := range slices.Sorted(maps.Keys(n.Ethernets)) {
		e := n.Ethernets[name]
		l := link{file: "10-cloud-init-" + name + ".network", mac: e.Match.MAC, dhcp: e.DHCP, metric: networkdMetric, addresses: e.Addresses, gateway: e.Gateway}
		if r == ifupdownRenderer {
			// Its DHCP client does not go by the machine ID.
			l.asksByMAC = true
		} else {
			l.gateway = cmp.Or(l.gateway, e.defaultRoute())
		}
		if r == netplanRenderer {
			l.file = "10-netplan-" + name + ".network"
			l.asksByMAC = e.Identifier == "mac"
			l.metric = cmp.Or(e.Overrides.RouteMetric, netplanMetric)
			l.ignoresRoutes = e.Overrides.UseRoutes != nil && !*e.Overrides.UseRoutes
		}
		links = append(links, l)
	}
	return links, nil
}

func (e ethernet) defaultRoute() string {
	for _, r := range e.Routes {
		if r.To == "0.0.0.0/0" || r.To == "default" {
			return r.Via
		}
	}
	return ""
}

// save writes the file by which a script can tell the renderer. Only netplan's has the real content.
func (n *netplan) save(d *disk.Disk, r renderer) {
	switch {
	case n == nil:
	case r == netplanRenderer:
		text, _ := yaml.Marshal(map[string]*netplan{"network": n}) // What was read from YAML can be written again.
		d.Write("/etc/netplan/50-cloud-init.yaml", disk.File{Mode: 0o600, Content: string(text)})
	case r == ifupdownRenderer:
		d.Write("/etc/network/interfaces.d/50-cloud-init", disk.File{Mode: 0o644, Content: "auto lo\n"})
	}
}
