package guest_test

import (
	"crypto/sha512"
	"fmt"

	ignition "github.com/coreos/ignition/v2/config/v3_3"
	"github.com/coreos/ignition/v2/config/v3_3/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vincent-petithory/dataurl"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest"
)

var _ = Describe("An Ignition config", func() {
	with := func(members string) string { return `{"ignition": {"version": "3.3.0"}, ` + members + "}" }
	// parsed has Ignition's own parser accept what is sent, without even a warning.
	parsed := func(config guest.Config) types.Config {
		GinkgoHelper()
		result, report, err := ignition.Parse([]byte(sent(config)))
		Expect(report.Entries).To(BeEmpty())
		Expect(err).NotTo(HaveOccurred())
		return result
	}
	filesOf := func(config types.Config) map[string]string {
		files := map[string]string{}
		for _, file := range config.Storage.Files {
			files[file.Path] = gunzipped(string(must(dataurl.DecodeString(*file.Contents.Source)).Data))
		}
		return files
	}

	It("gains the host name and the network, unless it has its own", func() {
		Expect(filesOf(parsed(configOf("", with(`"storage": null`))))).To(And(
			HaveKeyWithValue("/etc/hostname", "worker\n"),
			HaveKeyWithValue("/etc/systemd/network/05-vcd-nic0.network", ContainSubstring("Address=10.0.0.5/24"))))

		own := with(`"storage": {"files": [{"path": "/etc/hostname", "contents": {"source": "data:,own"}}, {"path": "/etc/systemd/network/a.network", "contents": {"source": "data:,a"}}]}`)
		Expect(filesOf(parsed(configOf("", own)))).To(Equal(map[string]string{"/etc/hostname": "own", "/etc/systemd/network/a.network": "a"}))

		merging := `{"ignition": {"version": "3.3.0", "config": {"merge": [{"source": "data:;base64,` + inBase64(own) + `"}]}}}`
		Expect(filesOf(parsed(configOf("", merging)))).NotTo(HaveKey(HaveSuffix(".network")))
	})

	It("has its placeholders filled in compressed files, with their hashes, and in units", func() {
		config := parsed(configOf("", with(fmt.Sprintf(`
			"storage": {"files": [{"path": "/a", "contents": {"compression": "gzip", "source": "data:;base64,%s", "verification": {"hash": "sha512-%x"}}}]},
			"systemd": {"units": [{"name": "a.service", "contents": "[Service]\nExecStart=/a \u003c\u003cMACHINE_NAME\u003e\u003e"}]}`,
			inBase64(gzipped(unfilled)), sha512.Sum512([]byte(unfilled))))))
		Expect(filesOf(config)).To(HaveKeyWithValue("/a", filled))
		Expect(config.Storage.Files[0].Contents.Verification.Hash).To(HaveValue(Equal(fmt.Sprintf("sha512-%x", sha512.Sum512([]byte(filled))))))
		Expect(config.Systemd.Units[0].Contents).To(HaveValue(HaveSuffix("/a worker")))
	})

	It("takes the class's keys and proxy beside its own users", func() {
		config := parsed(configOf("publicKey: \"ssh-rsa AAAA1\\nssh-rsa AAAA2\"\nguest: {proxy: 'proxy:3128'}",
			with(`"passwd": {"users": [{"name": "core", "groups": ["docker"], "sshAuthorizedKeys": ["ssh-rsa AAAA0", "ssh-rsa AAAA1"]}, {"name": "ops"}]}`)))
		Expect(config.Passwd.Users).To(ConsistOf(HaveField("Name", "ops"), And(
			HaveField("Name", "core"), HaveField("Groups", HaveLen(1)),
			HaveField("SSHAuthorizedKeys", BeEquivalentTo([]types.SSHAuthorizedKey{"ssh-rsa AAAA0", "ssh-rsa AAAA1", "ssh-rsa AAAA2"})))))
		Expect(filesOf(config)).To(And(
			HaveKeyWithValue(guest.ProxyFile, ContainSubstring(`HTTPS_PROXY="http://proxy:3128"`)),
			HaveKey("/etc/systemd/system.control/kubelet.service.d/10-vcd-proxy.conf")))
	})

	It("is made for an installer on Flatcar if there is none", func() {
		config := configOf("join: {method: kubeadm, os: flatcar}", "")
		config.Installer = &guest.Installer{Name: "set-up", Unit: "[Install]\nWantedBy=multi-user.target\n", Files: []guest.File{{Path: "/etc/a", Mode: 0o600, Content: "a"}}}
		made := parsed(config)
		Expect(filesOf(made)).To(And(HaveKey("/etc/hostname"), HaveKeyWithValue("/etc/a", "a")))
		Expect(made.Systemd.Units).To(HaveExactElements(And(HaveField("Name", "set-up.service"), HaveField("Enabled", HaveValue(BeTrue())))))
	})

	It("keeps its specification, and keys that we do not know", func() {
		Expect(sent(configOf("", `{"ignition": {"version": "2.3.0"}, "storage": {"later": 12345678901234567890}}`))).To(And(
			ContainSubstring(`"version":"2.3.0"`), ContainSubstring(`"later":12345678901234567890`), ContainSubstring(`"filesystem":"root"`)))
	})
})
