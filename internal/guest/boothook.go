package guest

import (
	"fmt"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// resolveHostName adds the host name to /etc/hosts, but only if it does not resolve yet. With systemd-resolved
// it resolves to the real address, which user data may rely on by calling hostname -i.
const resolveHostName = `getent hosts "$(hostname)" >/dev/null || echo "127.0.1.1 $(hostname)" >>/etc/hosts
`

// bootHook returns a script that cloud-init runs at every boot, before any user data.
func (d delivery) bootHook() string {
	hook := scriptHead + d.networkHook() + resolveHostName
	if files := d.proxyFiles("/run/systemd/system"); files != nil {
		hook += writeFileCommands("", append(files, d.aptFiles()...))
		// At a later boot, some of the units may have started before this.
		hook += "systemctl daemon-reload\nsystemctl --no-block try-restart " + strings.Join(proxiedUnits, " ") + " || true\n"
	}
	return hook
}

// networkByImage chooses in the guest how to set up the network. If netplan has our network config, it does
// nothing, since netplan is the only renderer of cloud-init that applies all of that config. The renderer
// for ifupdown needs programs that an image may lack, the one for networkd drops the DHCP settings, and
// Garden Linux has cloud-init's networking switched off.
const networkByImage = `if grep -qs '^ *nic0:' /etc/netplan/50-cloud-init.yaml; then
  :
elif grep -qs . /etc/network/interfaces.d/50-cloud-init*; then
  use_ifupdown
elif systemctl is-active --quiet systemd-networkd; then
  use_networkd
fi
`

// networkHook returns the part of the boot hook that sets up the network, as guest.network asks.
func (d delivery) networkHook() string {
	switch {
	case len(d.links) == 0:
		return ""
	case !d.Spec.Guest.NetworkNamed:
		return useNetworkd(d.links) + useIfupdown(d.links) + networkByImage
	case d.Spec.Guest.Network == api.NetworkNetworkd:
		return useNetworkd(d.links) + "use_networkd\n"
	}
	return ""
}

// useNetworkd defines the shell function use_networkd, which writes the files for systemd-networkd. It acts
// only at the first boot, since a reload makes networkd give up its DHCP leases.
func useNetworkd(links []link) string {
	files, primary := networkdFiles(links), links[0]
	body := fmt.Sprintf("  grep -qs %s %s && return\n", primary.mac, files[0].Path) + writeFileCommands("  ", files) +
		"  networkctl reload || systemctl --no-block restart systemd-networkd\n"
	if primary.dhcp || primary.gateway.Is4() {
		// The user data may need the network at once, so the hook waits for the default route.
		body += "  for _ in $(seq 30); do sleep 1; ip route | grep -q ^default && break; done\n"
	}
	return "use_networkd() {\n" + body + "}\n"
}

// useIfupdown defines the shell function use_ifupdown, which gives the default route and DNS to the primary NIC.
func useIfupdown(links []link) string {
	var body string
	if hook, needed := dhclientHook(links); needed {
		body += fmt.Sprintf("  if ! grep -qs %s %s; then\n%s    ifdown -a --exclude=lo; ifup -a\n  fi\n", links[0].mac, hook.Path, writeFileCommands("    ", []File{hook}))
	}
	primary := links[0]
	if primary.gateway.IsValid() {
		body += fmt.Sprintf("  ip route replace default via %s\n", primary.gateway)
	}
	if len(primary.dns) > 0 {
		body += "  if ! command -v resolvconf >/dev/null; then\n    rm -f /etc/resolv.conf\n" + writeFileCommands("    ", []File{primary.resolvConf()}) + "  fi\n"
	}
	return "use_ifupdown() {\n" + body + "  :\n}\n"
}

// dhclientHook returns a hook that keeps DHCP on a further NIC from taking over the default route and DNS,
// at boot and at each renewal. It is needed only if such a NIC uses DHCP.
func dhclientHook(links []link) (hook File, needed bool) {
	var macs []string
	for _, l := range links[1:] {
		if l.dhcp {
			macs = append(macs, l.mac)
		}
	}
	content := fmt.Sprintf(`# The default route and DNS belong to the NIC %s.
case $(cat "/sys/class/net/$interface/address") in
%s)
  IF_METRIC=%d
  make_resolv_conf() { :; }
  ;;
esac
`, links[0].mac, strings.Join(macs, "|"), secondaryMetric)
	// resolvconf's hook defines make_resolv_conf too. Ours wins because its file name sorts later.
	return File{"/etc/dhcp/dhclient-enter-hooks.d/vcd-further-nics", 0o644, content}, len(macs) > 0
}

func (l link) resolvConf() File {
	file := File{Path: "/etc/resolv.conf", Mode: 0o644}
	for _, server := range l.dns {
		file.Content += "nameserver " + server.String() + "\n"
	}
	if len(l.search) > 0 {
		file.Content += "search " + strings.Join(l.search, " ") + "\n"
	}
	return file
}
