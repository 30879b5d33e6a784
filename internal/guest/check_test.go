package guest_test

import (
	"crypto/rand"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
)

var _ = Describe("User data", func() {
	const (
		script   = "#!/bin/sh\necho é\n"
		replaced = `{"ignition": {"version": "3.3.0", "config": {"replace": {"source": "https://example.com/a.ign"}}}}`
	)
	aliases := "a: &a " + strings.Repeat("x", 100<<10) + "\nb: &b [" + strings.Repeat("*a,", 10) + "]\nc: [" + strings.Repeat("*b,", 10) + "]"
	zeros := gzipped(strings.Repeat("0", 9<<20))
	flatcar := map[string]string{"guestinfo.ignition.config.data": ""}

	DescribeTable("as an editor saves it reaches the guest as a clean file does",
		func(saved string) { Expect(sent(configOf("", saved))).To(Equal(sent(configOf("", script)))) },
		Entry("with a byte order mark", "\ufeff"+script),
		Entry("with Windows line ends", strings.ReplaceAll(script, "\n", "\r\n")),
		Entry("after an empty line", "\n"+script),
		Entry("in UTF-16", func() string {
			text, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(script, "\n", "\r\n"))
			return text
		}()),
	)

	DescribeTable("is refused with the cause",
		func(keys, userData, message string) {
			Expect(configOf(keys, userData).Check(flatcar)).Error().To(MatchError(And(ContainSubstring(message), Not(ContainSubstring("hunter2")))))
		},
		Entry("if there is none", "", " \n", "is missing or empty"),
		Entry("if its gzip is cut short", "", "\x1f\x8b\x08", "cannot be unpacked"),
		Entry("if it is UTF-16 without a mark", "", "#\x00!\x00/\x00", "save it as UTF-8"),
		Entry("if its aliases expand too far", "", "#cloud-config\n"+aliases, "aliases expand beyond the limit"),
		Entry("if those of an archive do", "", "#cloud-config-archive\n"+aliases, "aliases expand beyond the limit"),
		Entry("if its files unpack too far together", "", "#cloud-config\nwrite_files:\n"+strings.Repeat("- content: "+inBase64(zeros)+"\n", 3), "unpacks to more than"),
		Entry("if one file does", "", "#cloud-config\nwrite_files:\n- content: "+inBase64(zeros+zeros), "unpacks to more than"),
		Entry("if an installer cannot be added to it", "join: {method: kubeadm, os: ubuntu}", "runcmd: [hunter2]", "begin it with #cloud-config"),
		Entry("if it is for cloud-init and Flatcar is to join", "join: kubeadm", script, "the template is Flatcar"),
		Entry("if it is for Ignition and Ubuntu is to join", "join: {method: kubeadm, os: ubuntu}", `{"ignition": {"version": "3.3.0"}}`, "which ubuntu does not read"),
		Entry("if Ignition would not know its version", "", `{"ignition": {}}`, "ignition.version must be 2.x or 3.x"),
		Entry("if its files are no list", "", `{"ignition": {"version": "3.3.0"}, "storage": {"files": "hunter2"}}`, "not a valid Ignition config"),
		Entry("if it would drop the class's keys", "publicKey: ssh-rsa AAAA", replaced, "drops all additions"),
	)

	DescribeTable("is sent with a warning",
		func(keys, userData, message string) {
			Expect(configOf(keys, userData).Check(nil)).To(HaveExactElements(ContainSubstring(message)))
		},
		Entry("if no guest is known to read it", "", "hello", "goes to cloud-init as it is"),
		Entry("if cloud-init would skip its YAML", "", "#cloud-config\npassword: hunter2\n  runcmd: [a]\n", "not valid YAML (line 3: mapping values are not allowed in this context;"),
		Entry("if a password is taken for an alias", "", "#cloud-config\npassword: *hunter2\n", "(line 2: a value begins with *"),
		Entry("if that YAML is in a part", "", messageWith("Content-Type: text/cloud-config", "#cloud-config\na: [b"), "not valid YAML"),
		Entry("if that YAML is in an archive", "", "#cloud-config-archive\n- {type: text/cloud-config, content: 'a: [b'}", "not valid YAML"),
		Entry("if it would drop the host name", "", replaced, "must write /etc/hostname"),
		Entry("if the default user cannot be added to its users", "publicKey: ssh-rsa AAAA", "#cloud-config\nusers: ops\n", "write users as a list"),
	)

	It("goes without the additions that nobody asked for, if only they make it too large", func() {
		random := make([]byte, 49_000)
		must(rand.Read(random))
		large := "#!/bin/sh\n" + inBase64(string(random))
		// It is cut until it just fits.
		for _, err := configOf("", large).Check(nil); err != nil; _, err = configOf("", large).Check(nil) {
			large = large[:len(large)-50]
		}
		Expect(configOf("", large).Check(nil)).To(HaveExactElements(ContainSubstring("without our settings")))
		Expect(sent(configOf("", large))).To(Equal(large))
		Expect(configOf("publicKey: ssh-rsa AAAA", large).Check(nil)).Error().To(MatchError(ContainSubstring("too large")))
	})

	It("gets no network files if the class leaves the network to cloud-init", func() {
		Expect(sent(configOf("", script))).To(ContainSubstring("05-vcd-nic0.network"))
		Expect(sent(configOf("guest: {network: cloud-init}", script))).NotTo(ContainSubstring("05-vcd"))
	})

	It("gets the default user only if it has users and the class has a key", func() {
		const users = "#cloud-config\nusers: [{name: ops}]\n"
		Expect(sent(configOf("publicKey: ssh-rsa AAAA", users))).To(ContainSubstring("users:\n- default"))
		Expect(sent(configOf("publicKey: ssh-rsa AAAA", "## template: jinja\n"+users+"{% if a %}{% endif %}"))).To(ContainSubstring("users:\n- default"))
		for _, entry := range []string{"'users: [ops]'", "{content: 'users: [ops]'}"} {
			Expect(sent(configOf("publicKey: ssh-rsa AAAA", "#cloud-config-archive\n- "+entry))).To(ContainSubstring("users:\n- default"))
		}
		Expect(sent(configOf("", users))).NotTo(ContainSubstring("- default"))
		for _, kubeconfig := range []string{"#!/bin/sh\ncat <<END\nusers: []\nEND\n", "#cloud-config\nwrite_files:\n- content: |\n    users: []\n"} {
			Expect(sent(configOf("publicKey: ssh-rsa AAAA", kubeconfig))).NotTo(ContainSubstring("- default"))
		}
	})

	It("may carry a file that only looks like broken cloud-config", func() {
		Expect(configOf("", "#cloud-config\nwrite_files:\n- content: "+inBase64("#cloud-config\na: [b")).Check(nil)).To(BeEmpty())
	})
})
