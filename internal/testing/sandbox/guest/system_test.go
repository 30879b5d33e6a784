package guest

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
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
		Template: vcdsim.DebianTemplate,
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

func userData(text string) change { return set(userDataKey, text) }

func template(name string) change { return func(vm *vcdsim.VM) { vm.Template = name } }

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func gz(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(text)) // A buffer cannot fail.
	_ = writer.Close()
	return packed.String()
}

func encoded(key, encoding string) change {
	return func(vm *vcdsim.VM) {
		value := vm.ExtraConfig[key]
		if strings.HasPrefix(encoding, "gzip") {
			value = gz(value)
		}
		vm.ExtraConfig[key], vm.ExtraConfig[key+".encoding"] = b64(value), encoding
	}
}

// withOVF gives the VM an OVF environment that holds a name and the user data.
func withOVF(userData string) change {
	return func(vm *vcdsim.VM) {
		vm.Properties = map[string]string{"hostname": "worker-1", "user-data": b64(userData), "network-config": b64(static)}
	}
}

func withoutGuestinfo(vm *vcdsim.VM) { clear(vm.ExtraConfig) }

// withIgnition makes the VM a Flatcar whose config has these keys beside its version.
func withIgnition(keys string) change {
	return func(vm *vcdsim.VM) {
		vm.Template, vm.ExtraConfig[ignitionKey] = vcdsim.FlatcarTemplate, `{"ignition": {"version": "3.3.0"}, `+keys+`}`
	}
}

func ignitionFile(path, content string) string {
	return fmt.Sprintf(`{"path": %q, "contents": {"compression": "gzip", "source": "data:;base64,%s"}}`, path, b64(gz(content)))
}

func ignitionFiles(files ...string) string {
	return `"storage": {"files": [` + strings.Join(files, ",") + `]}`
}

// secondNIC adds one with DHCP, and the settings for it.
func secondNIC(settings string) change {
	return func(vm *vcdsim.VM) {
		vm.NICs = append(vm.NICs, vcdsim.NIC{Network: "other", Connected: true, MAC: "00:50:56:aa:00:02", DHCPLease: "10.2.0.200"})
		second := `"ethernets": {"nic1": {"match": {"macaddress": "00:50:56:aa:00:02"}, "dhcp4": true` + settings + `}, `
		vm.ExtraConfig[metadataKey] = strings.Replace(dhcp, `"ethernets": {`, second, 1)
	}
}

// multipart makes a MIME message of parts, each of which has its headers, an empty line and its body.
func multipart(parts ...string) string {
	return "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=B\n\n--B\n" + strings.Join(parts, "\n--B\n") + "\n--B--\n"
}

// bootUp returns a first boot, and why it cannot join.
func bootUp(changes ...change) (*boot, error) {
	b := &boot{vm: goodVM(changes...)}
	b.system = Boot(context.Background(), b.vm, nil)
	return b, errors.Join(b.system.Problem, b.chooseKubelet(), b.system.NetworkProblem)
}

var _ = Describe("A guest at boot", func() {
	const (
		joins       = "#!/bin/sh\njoin " + token
		behindProxy = joins + "\ntouch " + proxyFile + "\n"
	)

	DescribeTable("finds its name, address and token",
		func(address string, changes ...change) {
			b, err := bootUp(changes...)
			Expect(err).NotTo(HaveOccurred())
			Expect([]string{b.kubelet.name, b.kubelet.token}).To(HaveExactElements("worker-1", token))
			Expect(b.system.Network.Addresses[0]).To(Equal(netip.MustParseAddr(address)))
		},
		Entry("with a static address", "10.1.0.5"),
		Entry("with DHCP, from JSON", "10.1.0.200", set(metadataKey, dhcp)),
		Entry("with DHCP for want of any setting", "10.1.0.200", set(metadataKey, identity)),
		Entry("with a second NIC whose route comes later", "10.1.0.200", secondNIC(`, "dhcp4-overrides": {"route-metric": 200}`)),
		Entry("with DHCP under Garden Linux, whatever cloud-init is told", "10.1.0.200", template(vcdsim.GardenLinuxTemplate), withOVF(joins), change(withoutGuestinfo)),
		Entry("with a route that a script adds", "10.1.0.5", template(vcdsim.IfupdownTemplate), userData(joins+"\nip route replace default via 10.1.0.1")),
		Entry("after apt has used the proxy", "10.1.0.5", userData(behindProxy+`echo 'Acquire::http::Proxy "http://proxy";' >/etc/apt/apt.conf.d/proxy; apt-get update`)),
		Entry("in a cloud-config", "10.1.0.5", userData("#cloud-config\nruncmd: [join "+token+"]")),
		Entry("in either encoding", "10.1.0.5", encoded(metadataKey, "base64"), encoded(userDataKey, "gzip+base64")),
		Entry("in OVF properties, compressed without a word", "10.1.0.5", withOVF(gz(joins)), change(withoutGuestinfo)),
		Entry("in an Ignition config", "10.1.0.5", withIgnition(ignitionFiles(ignitionFile("/etc/hostname", "worker-1\n"), ignitionFile("/token", token)))),
	)

	DescribeTable("says why it cannot join",
		func(reason string, changes ...change) {
			_, err := bootUp(changes...)
			Expect(err).To(MatchError(ContainSubstring(reason)))
		},
		Entry("no metadata", "guestinfo.metadata: it is not set", set(metadataKey, "")),
		Entry("no instance ID", "no instance-id", replace("instance-id", "id")),
		Entry("a bad host name", "cannot name a Node", replace("Worker-1", "worker_1")),
		Entry("an OVF environment without user data, beside guestinfo", "the OVF property user-data: it is not set", withOVF("")),
		Entry("guestinfo beside OVF properties under Garden Linux", "crashes", template(vcdsim.GardenLinuxTemplate), withOVF(joins)),
		Entry("cloud-init's user data under Flatcar", ignitionKey+": it is not set", template(vcdsim.FlatcarTemplate)),

		Entry("another NIC's MAC address", "no NIC has the MAC address", replace("00:01", "00:02")),
		Entry("another address", "VCD assigned 10.1.0.5/24", replace("10.1.0.5", "10.1.0.6")),
		Entry("another prefix", "VCD assigned 10.1.0.5/24", replace("/24", "/16")),
		Entry("another gateway", "the gateway is 10.1.0.1", replace("10.1.0.1", "10.1.0.2")),
		Entry("no default route", "the gateway is 10.1.0.1", replace("0.0.0.0/0", "10.2.0.0/16")),
		Entry("routes under ifupdown", "the gateway is 10.1.0.1", template(vcdsim.IfupdownTemplate)),
		Entry("two default routes with one metric", "can win over", secondNIC("")),
		Entry("a metric that the renderer drops", "can win over", template(vcdsim.NetworkdTemplate), secondNIC(`, "dhcp4-overrides": {"route-metric": 200}`)),
		Entry("version 1", "version 1", replace("version: 2", "version: 1")),
		Entry("no NIC configured", "primary NIC is not configured", replace("ethernets", "bridges")),
		Entry("no NIC", "no primary NIC", change(func(vm *vcdsim.VM) { vm.NICs = nil })),
		Entry("a NIC that is unplugged", "not connected", change(func(vm *vcdsim.VM) { vm.NICs[0].Connected = false })),
		Entry("no DHCP server", "no DHCP server", set(metadataKey, dhcp), change(func(vm *vcdsim.VM) { vm.NICs[0].DHCPLease = "" })),

		Entry("no user data", "guestinfo.userdata: it is not set", userData("")),
		Entry("an encoding that is not declared", "neither #! nor #cloud-config", encoded(userDataKey, "base64"), set(userDataKey+".encoding", "")),
		Entry("compression that is not declared", "not text", encoded(userDataKey, "gzip+base64"), set(userDataKey+".encoding", "base64")),
		Entry("an encoding that is not used", "illegal base64", set(userDataKey+".encoding", "base64")),
		Entry("an unknown encoding", "unknown encoding", encoded(userDataKey, "hex")),
		Entry("a byte order mark", "neither #! nor #cloud-config", userData("\ufeff"+joins)),
		Entry("an empty line before #!", "names no interpreter", userData("\n"+joins)),
		Entry("bash's syntax in a script for sh", "syntax error", userData(joins+"\nlist=(a b)")),
		Entry("a script that never ends", "has not ended", userData(joins+"\nuntil [ -e /never ]; do sleep 1; done")),
		Entry("apt behind a proxy that it was not told of", "exit status 1", userData(behindProxy+"apt-get update")),
		Entry("a broken cloud-config", "cloud-config is broken", userData("#cloud-config\nruncmd: [join "+token)),
		Entry("a part that is not ASCII, and not in base64", "only base64", userData(multipart("\n"+joins+" é"))),
		Entry("a template that jinja cannot parse", "tag that is broken", userData("## template: jinja\n"+joins+" ${#list}")),
		Entry("an Ignition config with one path twice", "duplicate", withIgnition(ignitionFiles(ignitionFile("/token", token), ignitionFile("/token", token)))),
		Entry("an Ignition file with another hash", "hash", withIgnition(ignitionFiles(
			`{"path": "/token", "contents": {"source": "data:,`+token+`", "verification": {"hash": "sha256-`+strings.Repeat("0", 64)+`"}}}`))),

		Entry("a placeholder", "<<MACHINE_NAME>> was not filled in", userData(joins+" '<<MACHINE_NAME>>'")),
		Entry("a placeholder in an encoded file", "was not filled in, in /name",
			userData("#cloud-config\nruncmd: [join "+token+"]\nwrite_files: [{path: /name, encoding: gz+b64, content: "+b64(gz("<<MACHINE_NAME>>"))+"}]")),
		Entry("a placeholder in a compressed Ignition file", "was not filled in", withIgnition(ignitionFiles(ignitionFile("/token", "<<BOOTSTRAP_TOKEN>>")))),
		Entry("no token", "no bootstrap token", userData("#!/bin/sh\njoin")),
		Entry("a token that a later cloud-config replaces", "no bootstrap token",
			userData(multipart("\n#cloud-config\nruncmd: [join "+token+"]", "\n#cloud-config\nruncmd: [other]"))),
	)

	DescribeTable("writes",
		func(content, data string) {
			b, _ := bootUp(userData(data))
			Expect(b.system.Problem).NotTo(HaveOccurred())
			Expect(b.system.Disk.Read("/out")).To(Equal(content))
		},
		Entry("in the order of cloud-init's stages", "hook\nbootcmd\nfile\ndeferred\npart\nruncmd\nzz\n", multipart(
			"Content-Disposition: attachment; filename=zz\n\n#!/bin/sh\necho zz >>/out",
			"\n#cloud-config\nruncmd: [echo runcmd >>/out]\nbootcmd: [[sh, -c, echo bootcmd >>/out]]\n"+
				`write_files: [{path: /out, append: true, defer: true, content: "deferred\n"}, {path: /out, append: true, content: "file\n"}]`,
			"\n#!/bin/sh\necho part >>/out",
			"\n#cloud-boothook\n#!/bin/sh\necho hook >>/out")),
		Entry("from both cloud-configs, if the later one asks to be appended", "a\nb\n", multipart(
			"\n#cloud-config\nruncmd: [echo a >>/out]",
			"Merge-Type: dict(no_replace,recurse_list)+list(append)\n\n#cloud-config\nruncmd: [echo b >>/out]")),
		Entry("a template unrendered, if its part has the type of a cloud-config", "{{ v1.instance_id }}",
			multipart("Content-Type: text/cloud-config\n\n## template: jinja\n#cloud-config\nwrite_files: [{path: /out, content: '{{ v1.instance_id }}'}]")),
		Entry("a template's variables", "first {{ raw }} CI_MISSING_JINJA_VAR/other\n",
			"## template: jinja\n#!/bin/sh\necho '{{ v1.instance_id }} {% raw %}{{ raw }}{% endraw %} {{ v1.other }}' >/out"),
		Entry("what its own disk says of a file, and not the real one", "readable\nexecutable\n", "#!/bin/sh\ntouch /file\n"+
			"[ -r /file ] && echo readable >>/out\n[ -x /file ] || [ -r /etc/passwd ] || chmod +x /file\n[ -x /file ] && echo executable >>/out"),
		Entry("nothing into a folder that does not exist", "failed\n", "#!/bin/sh\necho text >/missing/file || echo failed >/out"),
	)

	It("takes Flatcar's name only from /etc/hostname", func() {
		Expect(bootUp(withIgnition(ignitionFiles(ignitionFile("/token", token))))).To(WithTransform(func(b *boot) string { return b.kubelet.name }, Equal("localhost")))
	})

	It("gives the keys to no account if the list of users lacks the default one", func() {
		const keys = "#cloud-config\nssh_authorized_keys: [key]\n"
		b, _ := bootUp(userData(keys))
		Expect(b.system.Disk.Read("/home/debian/.ssh/authorized_keys")).To(Equal("key\n"))

		b, _ = bootUp(userData(keys + "users: [{name: ops}]"))
		Expect(b.system.Disk.Paths("/home")).To(ConsistOf("/home/ops"))
		Expect(b.system.Disk.Read("/root/.ssh/authorized_keys")).To(HavePrefix("command="))
	})

	It("runs boot hooks at every boot, and scripts again only under a new instance ID", func(ctx context.Context) {
		data := userData(multipart("\n#cloud-boothook\n#!/bin/sh\necho hook >>/out", "\n#!/bin/sh\necho script >>/out"))
		disk := Boot(ctx, goodVM(data), nil).Disk
		Expect(Boot(ctx, goodVM(data), disk).Disk.Read("/out")).To(Equal("hook\nscript\nhook\n"))
		Expect(Boot(ctx, goodVM(data, replace("first", "second")), disk).Disk.Read("/out")).To(Equal("hook\nscript\nhook\nhook\nscript\n"))
	})
})
