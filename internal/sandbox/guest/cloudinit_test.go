package guest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"net/netip"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcdsim"
)

const (
	token    = "abc123.0123456789abcdef"
	identity = "instance-id: first\nlocal-hostname: Worker-1\n"
	static   = identity + `network:
  version: 2
  ethernets:
    nic0:
      match: {macaddress: "00:50:56:AA:00:01"}
      addresses: [10.1.0.5/24]
      routes: [{to: 0.0.0.0/0, via: 10.1.0.1}]
`
	dhcp = `{"instance-id": "first", "local-hostname": "worker-1", "network": {"version": 2,
		"ethernets": {"nic0": {"match": {"macaddress": "00:50:56:aa:00:01"}, "dhcp4": true}}}}`
)

type change func(*vcdsim.VM)

func goodVM(changes ...change) vcdsim.VM {
	vm := vcdsim.VM{
		NICs: []vcdsim.NIC{{
			Network: "nodes", Primary: true, Connected: true, MAC: "00:50:56:aa:00:01",
			IP: "10.1.0.5", PrefixLength: 24, Gateway: "10.1.0.1", DHCPLease: "10.1.0.200",
		}},
		ExtraConfig: map[string]string{metadataKey: static, userDataKey: "#!/bin/sh\njoin --token=" + token},
	}
	for _, c := range changes {
		c(&vm)
	}
	return vm
}

func set(key, value string) change { return func(vm *vcdsim.VM) { vm.ExtraConfig[key] = value } }

func replace(old, with string) change { return set(metadataKey, strings.Replace(static, old, with, 1)) }

func encoded(key, encoding string) change {
	return func(vm *vcdsim.VM) {
		value := []byte(vm.ExtraConfig[key])
		if strings.HasPrefix(encoding, "gzip") {
			var packed bytes.Buffer
			writer := gzip.NewWriter(&packed)
			Expect(writer.Write(value)).To(Equal(len(value)))
			Expect(writer.Close()).To(Succeed())
			value = packed.Bytes()
		}
		vm.ExtraConfig[key], vm.ExtraConfig[key+".encoding"] = base64.StdEncoding.EncodeToString(value), encoding
	}
}

var _ = Describe("A guest at boot", func() {
	DescribeTable("finds its name, address and token",
		func(address string, changes ...change) {
			Expect(configure(goodVM(changes...), "")).To(Equal(host{
				name: "worker-1", instanceID: "first", token: token, addresses: []netip.Addr{netip.MustParseAddr(address)},
			}))
		},
		Entry("with a static address", "10.1.0.5"),
		Entry("with DHCP, from JSON", "10.1.0.200", set(metadataKey, dhcp)),
		Entry("with DHCP for want of any setting", "10.1.0.200", set(metadataKey, identity)),
		Entry("with DHCP under Garden Linux, whatever cloud-init is told", "10.1.0.200", change(func(vm *vcdsim.VM) { vm.Template = "gardenlinux-1877" })),
		Entry("in a cloud-config", "10.1.0.5", set(userDataKey, "#cloud-config\nruncmd: [join "+token+"]")),
		Entry("in either encoding", "10.1.0.5", encoded(metadataKey, "base64"), encoded(userDataKey, "gzip+base64")),
	)

	DescribeTable("says why it cannot join",
		func(reason string, changes ...change) {
			Expect(configure(goodVM(changes...), "")).Error().To(MatchError(ContainSubstring(reason)))
		},
		Entry("no metadata", "guestinfo.metadata: it is not set", set(metadataKey, "")),
		Entry("no instance ID", "no instance-id", replace("instance-id", "id")),
		Entry("a bad host name", "cannot name a Node", replace("Worker-1", "worker_1")),
		Entry("another NIC's MAC address", "no NIC has the MAC address", replace("00:01", "00:02")),
		Entry("another address", "VCD assigned 10.1.0.5/24", replace("10.1.0.5", "10.1.0.6")),
		Entry("another prefix", "VCD assigned 10.1.0.5/24", replace("/24", "/16")),
		Entry("another gateway", "the gateway is 10.1.0.1", replace("10.1.0.1", "10.1.0.2")),
		Entry("no default route", "the gateway is 10.1.0.1", replace("0.0.0.0/0", "10.2.0.0/16")),
		Entry("version 1", "version 1", replace("version: 2", "version: 1")),
		Entry("no NIC configured", "primary NIC is not configured", replace("ethernets", "bridges")),
		Entry("no NIC", "no primary NIC", change(func(vm *vcdsim.VM) { vm.NICs = nil })),
		Entry("a NIC that is unplugged", "not connected", change(func(vm *vcdsim.VM) { vm.NICs[0].Connected = false })),
		Entry("no DHCP server", "no DHCP server", set(metadataKey, dhcp), change(func(vm *vcdsim.VM) { vm.NICs[0].DHCPLease = "" })),
		Entry("no user data", "guestinfo.userdata: it is not set", set(userDataKey, "")),
		Entry("an encoding that is not declared", "neither #! nor #cloud-config", encoded(userDataKey, "base64"), set(userDataKey+".encoding", "")),
		Entry("an encoding that is not used", "illegal base64", set(userDataKey+".encoding", "base64")),
		Entry("an unknown encoding", "unknown encoding", encoded(userDataKey, "hex")),
		Entry("a broken cloud-config", "cloud-config is broken", set(userDataKey, "#cloud-config\nruncmd: [join "+token)),
		Entry("a placeholder", "<<MACHINE_NAME>> was not filled in", set(userDataKey, "#!/bin/sh\njoin <<MACHINE_NAME>> "+token)),
		Entry("no token", "no bootstrap token", set(userDataKey, "#!/bin/sh\njoin")),
	)

	It("needs user data again only under a new instance ID", func() {
		vm := goodVM(set(userDataKey, ""))
		Expect(configure(vm, "first")).Error().NotTo(HaveOccurred())
		Expect(configure(vm, "another")).Error().To(MatchError(ContainSubstring(userDataKey)))
	})
})
