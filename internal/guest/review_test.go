package guest_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A review of user data", func() {
	const (
		script      = "#!/bin/sh\njoin --password hunter2 --token <<BOOTSTRAP_TOKEN>>\n"
		cloudConfig = "#cloud-config\nruncmd: [join hunter2 <<BOOTSTRAP_TOKEN>>]\n"
	)

	DescribeTable("names what may keep a node from joining, without quoting the data",
		func(keys, userData, message string) {
			Expect(configOf(keys, userData).Review()).To(HaveExactElements(And(ContainSubstring(message), Not(ContainSubstring("hunter2")))))
		},
		Entry(nil, "", script+"<<MACHINE_NAM>> <<MACHINE_NAM>>", "secret.userData holds the unknown placeholder <<MACHINE_NAM>>"),
		Entry(nil, "", script+"<< machine_name >>", "unknown placeholder << machine_name >>"),
		Entry(nil, "", cloudConfig+"write_files:\n- content: "+inBase64("<<NODE_NAME>>"), "unknown placeholder <<NODE_NAME>>"),
		Entry(nil, "guest: {cloudConfig: 'runcmd: [a <<NAME>>]'}", script, "providerSpec.guest.cloudConfig holds the unknown placeholder <<NAME>>"),
		Entry(nil, "", "#!/bin/sh\njoin hunter2\n", "holds no <<BOOTSTRAP_TOKEN>>"),
		Entry(nil, "", cloudConfig+"write-files: []\n", `the key "write-files" in line 3 of its cloud-config, which cloud-init ignores; did you mean "write_files"?`),
		Entry(nil, "guest: {cloudConfig: {runcmds: [hunter2]}}", script, `providerSpec.guest.cloudConfig has the key "runcmds"`),
		Entry("with a marked part", "", messageWith("Content-Type: text/x-shellscript", "\ufeff"+script), "begins with a byte order mark"),
		Entry("in Windows-1252", "", script+"echo \xe9\n", "not UTF-8"),
	)

	DescribeTable("has nothing to say",
		func(keys, userData string) { Expect(configOf(keys, userData).Review()).To(BeEmpty()) },
		Entry("of both placeholders", "", script+"hostname <<MACHINE_NAME>>"),
		Entry("of a here-document", "", script+"cat <<END >>/etc/hosts\na\nEND\ncat <<EOF>>b\nb\nEOF\n"),
		Entry("of a token that is written out", "", "#!/bin/sh\njoin "+token),
		Entry("of a token in a file of the class's cloud-config", "guest: {cloudConfig: {write_files: [{content: "+inBase64("<<BOOTSTRAP_TOKEN>>")+"}]}}", "#!/bin/sh\n"),
		Entry("of no token where the provider joins the node", "join: kubeadm", "#!/bin/sh\n"),
		Entry("of cloud-init's other keys", "", cloudConfig+"user: a\nca-certs: {}\npassword: b\ngroups: []\nssh_keys: {}\nfqdn: c\nmanage_etc_hosts: true\n"),
	)
})
