package guest

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"strings"
)

// networkdFile matches a line of a script that writes a file for systemd-networkd from base64.
var networkdFile = regexp.MustCompile(`(?m) (/etc/systemd/network/\S+\.network) ([A-Za-z0-9+/=]+)$`)

// networkdConfig returns what the user data tells systemd-networkd, or nil.
func networkdConfig(parts [][]byte) *netplan {
	plan := &netplan{Version: 2, Ethernets: map[string]ethernet{}}
	for _, match := range networkdFile.FindAllSubmatch(bytes.Join(parts, []byte("\n")), -1) {
		content, _ := base64.StdEncoding.DecodeString(string(match[2])) // a broken file matches no NIC
		var e ethernet
		for line := range strings.Lines(string(content)) {
			switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); key {
			case "MACAddress":
				e.Match.MAC = value
			case "DHCP":
				e.DHCP = value == "ipv4" || value == "yes"
			case "Address":
				e.Addresses = append(e.Addresses, value)
			case "Gateway":
				e.Routes = append(e.Routes, route{To: "default", Via: value})
			}
		}
		plan.Ethernets[string(match[1])] = e
	}
	if len(plan.Ethernets) == 0 {
		return nil
	}
	return plan
}
