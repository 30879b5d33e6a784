package userdata

import (
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func imageCases() []Case {
	// No DHCP server answers on this network, so the pool address must reach the guest.
	poolOnly := shoot.Spec{"networkName": vcdsim.OtherNetwork}
	twoLeases := shoot.Spec{"ipMode": "DHCP", "additionalNetworks": []shoot.Spec{{"networkName": vcdsim.Network, "ipMode": "DHCP"}}}
	poolAndLease := shoot.Spec{"networkName": vcdsim.OtherNetwork, "additionalNetworks": twoLeases["additionalNetworks"]}
	channel := func(name string) shoot.Spec { return shoot.Spec{"guest": shoot.Spec{"channel": name}} }

	return []Case{
		{Name: "gardenlinux-pool", Template: vcdsim.GardenLinuxTemplate, Class: poolOnly, UserData: script, Verdict: ran(nil)},
		{Name: "gardenlinux-dhcp", Template: vcdsim.GardenLinuxTemplate, Class: twoLeases, UserData: script, Verdict: ran(nil)},
		{Name: "ubuntu-dhcp", Template: ubuntu, Class: twoLeases, UserData: script, Verdict: ran(nil)},
		{Name: "networkd-dhcp", Template: vcdsim.NetworkdTemplate, Class: twoLeases, UserData: script, Verdict: ran(nil)},
		{Name: "ifupdown-pool", Template: vcdsim.IfupdownTemplate, Class: poolAndLease, UserData: script, Verdict: ran(nil)},

		{Name: "debian-by-ovf", Template: debian, Class: channel("ovf"), UserData: script, Verdict: ran(nil)},
		{Name: "ubuntu-by-guestinfo", Template: ubuntu, Class: channel("extraConfig"), UserData: script, Verdict: Verdict{Warned: []string{"remove guest.channel"}, Ignored: true}},
		{Name: "gardenlinux-by-guestinfo", Template: vcdsim.GardenLinuxTemplate, Class: channel("extraConfig"), UserData: script, Verdict: Verdict{Warned: []string{"remove guest.channel"}, Ignored: true}},

		// cloud-init would take only the first label for the host name.
		{Name: "name.with.dots", Template: ubuntu, UserData: script, Verdict: refused("cannot be a host name", "no dots")},
	}
}
