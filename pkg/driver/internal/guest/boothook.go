package guest

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// proxiedUnits are all that fetch anything on the way to a Node.
var proxiedUnits = []string{"containerd", "kubelet", "gardener-node-init", "gardener-node-agent"}

// bootHook returns a script that cloud-init runs at every boot, before any user
// data, or "". Files travel in base64, so nothing in them is ever read as shell.
func bootHook(guest api.Guest, links []link) string {
	var lines []string
	put := func(mode, path, content string) {
		lines = append(lines, fmt.Sprintf("put %s %s %s", mode, path, base64.StdEncoding.EncodeToString([]byte(content))))
	}
	if guest.Network == api.NetworkNetworkd {
		for i, l := range links {
			// The first file that matches a NIC wins, and the image's own come later.
			put("644", fmt.Sprintf("/etc/systemd/network/10-vcd-nic%d.network", i), l.networkdFile())
		}
		lines = append(lines, "networkctl reload || systemctl --no-block restart systemd-networkd")
	}
	if guest.Proxy.HTTP != "" {
		// An environment file, unlike a unit, is not shown to every user by systemctl.
		put("600", proxyFile, proxyEnvironment(guest.Proxy))
		for _, unit := range proxiedUnits {
			// Gardener's node agent clears a unit's folder under /etc of what it has not written itself.
			put("644", "/run/systemd/system/"+unit+".service.d/10-vcd-proxy.conf", "[Service]\nEnvironmentFile="+proxyFile+"\n")
		}
		// At a later boot, some of them may have started before this.
		lines = append(lines, "systemctl daemon-reload", "systemctl --no-block try-restart "+strings.Join(proxiedUnits, " ")+" || true")
	}
	if len(lines) == 0 {
		return ""
	}
	return hookHead + strings.Join(lines, "\n") + "\n"
}

const (
	proxyFile = "/etc/vcd-proxy.env"

	hookHead = `#!/bin/sh
put() {
  mkdir -p "${2%/*}" && (umask 077 && echo "$3" | base64 -d >"$2") && chmod "$1" "$2"
}
`
)

// quoted escapes what systemd treats specially between double quotes in an environment file.
var quoted = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", "$", `\$`)

func proxyEnvironment(proxy api.Proxy) string {
	var file strings.Builder
	for _, variable := range [][2]string{
		{"HTTP_PROXY", proxy.HTTP},
		{"HTTPS_PROXY", cmp.Or(proxy.HTTPS, proxy.HTTP)},
		{"NO_PROXY", strings.Join(slices.Concat([]string{"localhost", "127.0.0.1"}, proxy.NoProxy), ",")},
	} {
		// curl reads the lower case only.
		for _, name := range []string{variable[0], strings.ToLower(variable[0])} {
			fmt.Fprintf(&file, "%s=\"%s\"\n", name, quoted.Replace(variable[1]))
		}
	}
	return file.String()
}
