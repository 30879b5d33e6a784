package guest

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// ProxyFile holds the class's proxy as environment variables, if it has one.
const ProxyFile = "/etc/vcd-proxy.env"

// proxiedUnits are the services that download something before the guest is a Node.
var proxiedUnits = []string{"containerd", "kubelet", "gardener-node-init", "gardener-node-agent"}

// proxyFiles returns ProxyFile, and for each proxied unit a drop-in under unitDir that reads it. unitDir must
// not be /etc/systemd/system, where Gardener's node agent deletes the drop-ins that it has not written.
func (d delivery) proxyFiles(unitDir string) []File {
	proxy := d.Spec.Guest.Proxy
	if proxy.HTTP == "" {
		return nil
	}
	var environment strings.Builder
	for _, variable := range [][2]string{
		{"HTTP_PROXY", proxy.HTTP},
		{"HTTPS_PROXY", cmp.Or(proxy.HTTPS, proxy.HTTP)},
		{"NO_PROXY", strings.Join(d.noProxy(), ",")},
	} {
		// Both spellings are set, since curl reads http_proxy only in lower case.
		environment.WriteString(Variable(variable[0], variable[1]) + Variable(strings.ToLower(variable[0]), variable[1]))
	}
	// The addresses may hold a password. In a unit, systemctl would show it to every user; in this file it does not.
	files := []File{{ProxyFile, 0o600, environment.String()}}
	for _, unit := range proxiedUnits {
		files = append(files, File{unitDir + "/" + unit + ".service.d/10-vcd-proxy.conf", 0o644, "[Service]\nEnvironmentFile=" + ProxyFile + "\n"})
	}
	return files
}

func (d delivery) noProxy() []string {
	hosts := slices.Concat([]string{"localhost", "127.0.0.1"}, d.Spec.Guest.Proxy.NoProxy)
	if d.Installer != nil {
		hosts = append(hosts, d.Installer.NoProxy...)
	}
	return hosts
}

// aptFiles gives apt the proxy in its own settings. apt does not get ProxyFile's variables when cloud-init
// installs packages, nor when a script runs apt-get, as Gardener's user data for Ubuntu does.
func (d delivery) aptFiles() []File {
	proxy, exceptions := d.Spec.Guest.Proxy, d.aptExceptions()
	// apt reads this file first, so a proxy that the user data or the image sets in another file overrides it.
	settings := File{Path: "/etc/apt/apt.conf.d/00vcd-proxy", Mode: 0o644}
	for _, setting := range [][2]string{{"http", proxy.HTTP}, {"https", cmp.Or(proxy.HTTPS, proxy.HTTP)}} {
		address, _ := url.Parse(setting[1]) // pkg/api has parsed the same address.
		if address.User != nil {
			settings.Mode = 0o600
		}
		if address.Scheme == "socks5" {
			address.Scheme = "socks5h" // apt knows SOCKS only under this name.
		}
		settings.Content += fmt.Sprintf("Acquire::%[1]s::Proxy \"%[2]s\";\nAcquire::%[1]s::Proxy-Auto-Detect \"%[3]s\";\n", setting[0], address, exceptions.Path)
	}
	return []File{settings, exceptions}
}

const aptExceptionsHead = `#!/bin/sh
# apt asks this for each URL. It prints DIRECT for a host that is reached without the proxy.
host=${1#*://} && host=${host%%/*} && host=${host##*@} && host=${host%:*}
domain() { case $host in "$1" | *."$1") echo DIRECT && exit ;; esac; }
range() {
  case $host in *[!0-9.]*) return ;; esac
  IFS=. && set -- "$1" "$2" $host
  [ $((($3 << 24 | $4 << 16 | $5 << 8 | $6) >> (32 - $2))) -ne $(($1 >> (32 - $2))) ] || { echo DIRECT && exit; }
}
`

// aptExceptions returns a script that tells apt which hosts to reach directly. apt's own settings take
// exceptions only for single hosts, and not for domains or ranges.
func (d delivery) aptExceptions() File {
	script := aptExceptionsHead
	for _, entry := range d.noProxy() {
		domain := strings.TrimLeft(strings.ToLower(entry), "*.")
		if prefix, err := netip.ParsePrefix(entry); err == nil && prefix.Addr().Is4() {
			script += fmt.Sprintf("range %d %d\n", binary.BigEndian.Uint32(prefix.Addr().AsSlice()), prefix.Bits())
		} else if len(validation.IsDNS1123Subdomain(domain)) == 0 {
			script += "domain " + domain + "\n"
		}
	}
	return File{"/etc/apt/vcd-no-proxy", 0o755, script + "exit 0\n"}
}
