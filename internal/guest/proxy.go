package guest

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// ProxyFile holds the class's proxy as environment variables, if it has one.
const ProxyFile = "/etc/vcd-proxy.env"

// proxiedUnits are all that fetch anything on the way to a Node.
var proxiedUnits = []string{"containerd", "kubelet", "gardener-node-init", "gardener-node-agent"}

// proxyFiles puts the units' drop-ins into unitDir. That is not /etc/systemd/system,
// since Gardener's node agent clears a unit's folder there of what it has not written itself.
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
		// curl reads the lower case only.
		environment.WriteString(Variable(variable[0], variable[1]) + Variable(strings.ToLower(variable[0]), variable[1]))
	}
	// An environment file, unlike a unit, is not shown to every user by systemctl.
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

// aptProxyFile is needed since cloud-init's packages and a script's apt-get, as in
// Gardener's user data for Ubuntu, run without the environment file.
func (d delivery) aptProxyFile() File {
	proxy := d.Spec.Guest.Proxy
	file := File{Path: "/etc/apt/apt.conf.d/90vcd-proxy", Mode: 0o644}
	for _, setting := range [][2]string{{"http", proxy.HTTP}, {"https", cmp.Or(proxy.HTTPS, proxy.HTTP)}} {
		scheme := setting[0]
		address, _ := url.Parse(setting[1]) // the class has been validated
		if address.User != nil {
			file.Mode = 0o600
		}
		if address.Scheme == "socks5" {
			address.Scheme = "socks5h" // the only kind that apt knows
		}
		file.Content += fmt.Sprintf("Acquire::%s::Proxy \"%s\";\n", scheme, address)
		// apt takes exceptions for single hosts only, not for domains or ranges.
		for _, host := range d.noProxy() {
			if len(validation.IsDNS1123Subdomain(strings.ToLower(host))) == 0 {
				file.Content += fmt.Sprintf("Acquire::%s::Proxy::%s \"DIRECT\";\n", scheme, host)
			}
		}
	}
	return file
}
