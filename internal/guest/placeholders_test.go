package guest_test

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const (
	unfilled = "join <<MACHINE_NAME>> with <<BOOTSTRAP_TOKEN>>, and then some more to fill a line\n"
	filled   = "join worker with " + token + ", and then some more to fill a line\n"
)

func messageWith(headers, body string) string {
	return "Content-Type: multipart/mixed; boundary=B\nMIME-Version: 1.0\n\n--B\nContent-Type: text/x-shellscript\n\n#!/bin/sh\nfirst\n--B\n" + headers + "\n\n" + body + "\n--B--\n"
}

var _ = Describe("Placeholders", func() {
	wrapped := regexp.MustCompile(".{1,40}").ReplaceAllString(inBase64(unfilled), "    $0\n")
	script := "#!/bin/sh\n" + unfilled

	DescribeTable("are found and filled",
		func(userData string) {
			config := configOf("", userData)
			Expect(config.NeedsToken()).To(BeTrue())
			texts := guest.Texts([]byte(sent(config)))
			Expect(texts).To(ContainElement(ContainSubstring(filled)))
			Expect(texts).NotTo(ContainElement(ContainSubstring("<<")))
		},
		Entry("in gzip", gzipped(script)),
		Entry("in a part in base64", messageWith("Content-Type: text/x-shellscript\nContent-Transfer-Encoding: BASE64", inBase64(script))),
		Entry("in a part in gzip", messageWith("Content-Type: application/x-gzip\nContent-Transfer-Encoding: base64", inBase64(gzipped(script)))),
		Entry("across a line of quoted-printable", messageWith("Content-Transfer-Encoding: quoted-printable", strings.Replace(script, "_TOKEN", "=\n_TOKEN", 1))),
		Entry("in a message within a message", messageWith("Content-Type: multipart/mixed; boundary=C", "--C\nContent-Transfer-Encoding: base64\n\n"+inBase64(script)+"\n--C--")),
		Entry("in a message that Python has printed", "From nobody Tue Jan  1 00:00:00 2030\n"+messageWith("Content-Transfer-Encoding: base64", inBase64(script))),
		Entry("in a template's file", "## template: jinja\n#cloud-config\n{% if true %}\nwrite_files:\n- encoding: b64\n  content: "+inBase64(unfilled)+"\n{% endif %}\n"),
		Entry("in an archive's file", fmt.Sprintf("#cloud-config-archive\n- content: %q\n", "#cloud-config\nwrite_files:\n- content: "+inBase64(unfilled)+"\n  encoding: b64\n")),
	)

	DescribeTable("are filled in a file of cloud-config, which stays valid YAML",
		func(entry string) {
			texts := guest.Texts([]byte(sent(configOf("", "#cloud-config\nwrite_files:\n- "+entry+"\nruncmd: [last]\n"))))
			var text string
			Expect(texts).To(ContainElement(ContainSubstring("write_files"), &text))
			var config struct {
				WriteFiles []struct{ Path, Content string } `json:"write_files"`
				Runcmd     []string
			}
			Expect(yaml.Unmarshal([]byte(text), &config)).To(Succeed())
			Expect(config.Runcmd).To(HaveExactElements("last"))
			Expect(config.WriteFiles).To(HaveExactElements(HaveField("Path", "/a")))
			Expect(gunzipped(string(must(base64.StdEncoding.DecodeString(config.WriteFiles[0].Content))))).To(Equal(filled))
		},
		Entry("on one line", "content: "+inBase64(unfilled)+"\n  encoding: b64\n  path: /a"),
		Entry("before a comment", "content: "+inBase64(unfilled)+" # the token\n  encoding: b64\n  path: /a"),
		Entry("in a block", "encoding: b64\n  content: |\n"+wrapped+"  path: /a"),
		Entry("in a block behind a comment", "encoding: b64\n  content: | # the token\n"+wrapped+"  path: /a"),
		Entry("in quotes, with escaped line ends", fmt.Sprintf("content: %q\n  path: /a", strings.ReplaceAll(wrapped, " ", ""))),
		Entry("in a block at the end", "encoding: b64\n  path: /a\n  content: |-\n"+wrapped),
		Entry("in gzip and in quotes", `{"content": "`+inBase64(gzipped(unfilled))+`", "encoding": "gz+b64", "path": "/a"}`),
	)

	It("are filled in the class's cloud-config", func() {
		config := configOf("guest: {cloudConfig: 'runcmd: [echo <<MACHINE_NAME>> <<BOOTSTRAP_TOKEN>>]'}", "#!/bin/sh\n")
		Expect(config.NeedsToken()).To(BeTrue())
		Expect(sent(config)).To(ContainSubstring("[echo worker " + token + "]"))
	})

	It("stay in base64 that a script decodes by itself", func() {
		hidden := "#!/bin/sh\necho " + inBase64(unfilled) + " | base64 -d\n"
		Expect(configOf("", hidden).NeedsToken()).To(BeFalse())
		Expect(sent(configOf("", hidden))).To(ContainSubstring(hidden))
	})

	It("leave a message without any as it is", func() {
		message := messageWith("X-Odd:   kept\nContent-Transfer-Encoding: base64", inBase64(gzipped("#!/bin/sh\nsecond\n")))
		Expect(sent(configOf("", message))).To(ContainSubstring(message))
	})
})

func FuzzUserData(f *testing.F) {
	f.Add([]byte(messageWith("Content-Transfer-Encoding: base64", inBase64(unfilled))))
	f.Add([]byte("#cloud-config\nwrite_files:\n- content: " + inBase64(unfilled) + "\nusers: a\n"))
	f.Add([]byte(`{"ignition":{"version":"3.0.0"},"passwd":{"users":[{"name":"core"}]},"storage":{"files":[{"contents":{"source":"data:,%3C%3CMACHINE_NAME%3E%3E"}}]}}`))
	f.Fuzz(func(t *testing.T, userData []byte) {
		config := guest.Config{Spec: &api.ProviderSpec{PublicKey: "ssh-ed25519 AAAA"}, UserData: userData, Hostname: "worker", BootstrapToken: token}
		if _, err := config.Check(nil); err != nil && strings.Contains(err.Error(), token) && !strings.Contains(string(userData), token) {
			t.Errorf("the error gives the token away: %v", err)
		}
	})
}
