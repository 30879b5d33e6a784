package driver_test

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

const (
	cloudConfig = "#cloud-config\nruncmd: [join é]\nssh_authorized_keys: [ssh-rsa AAAAtheirs]\ntimezone: Europe/Berlin\n"
	mimeMessage = "Content-Type: multipart/mixed; boundary=B\r\nMIME-Version: 1.0\r\n\r\n" +
		"--B\r\nContent-Type: text/x-shellscript\r\n\r\n#!/bin/sh\nfirst\r\n" +
		"--B\r\nContent-Type: text/cloud-config\r\n\r\n#cloud-config\nruncmd: [join]\r\n" +
		"--B\r\nContent-Type: text/x-shellscript\r\n\r\n#!/bin/sh\nsecond\r\n--B--\r\n"
	ignition    = ` {"ignition": {"version": "3.3.0"}}`
	ignitionKey = "guestinfo.ignition.config.data"

	awkwardKey   = `ssh-ed25519 AAAAC3 a "b": {c} #d $(e) é`
	awkwardProxy = "http://me:p%40ss$(x)'&;%22%60%5C@proxy.example.com:3128"
)

var additions = spec{"publicKey": awkwardKey, "guest": spec{
	"network":     "networkd",
	"proxy":       spec{"httpProxy": awkwardProxy, "noProxy": "10.0.0.0/8,`x`\"\\$y"},
	"cloudConfig": "runcmd: [extra]\ntimezone: Etc/UTC\npackages: [jq]",
}}

func must[T any](value T, err error) T {
	ExpectWithOffset(1, err).NotTo(HaveOccurred())
	return value
}

func unpacked(value string) string {
	GinkgoHelper()
	data := must(base64.StdEncoding.DecodeString(value))
	if reader, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		data = must(io.ReadAll(reader))
	}
	return string(data)
}

// partsOf returns the content of each part of a MIME message.
func partsOf(text string) (parts []string) {
	GinkgoHelper()
	message := must(mail.ReadMessage(strings.NewReader(text)))
	_, params, _ := mime.ParseMediaType(message.Header.Get("Content-Type"))
	reader := multipart.NewReader(message.Body, params["boundary"])
	for part, err := reader.NextPart(); err == nil; part, err = reader.NextPart() {
		content := string(must(io.ReadAll(part)))
		if part.Header.Get("Content-Transfer-Encoding") == "base64" {
			content = unpacked(content)
		}
		parts = append(parts, content)
	}
	return parts
}

var _ = Describe("User data", func() {
	long := userData + strings.Repeat("# padding\n", 20000)

	DescribeTable("arrives under the key of its format, by the one channel that suits the template or that the class names",
		func(template, named, data, channel, key, encoding string) {
			inWorld(vcdsim.Config{}, func(w *world) {
				w.set(spec{"vAppTemplateName": template, "guest": spec{"channel": named}})
				w.setSecret("userData", data)
				Expect(w.create("worker")).To(Succeed())
				vm := w.vm("worker")
				used, other := vm.ExtraConfig, vm.Properties
				if channel == "ovf" {
					used, other = other, used
					Expect(used).To(And(HaveKeyWithValue("hostname", "worker"), HaveKeyWithValue("instance-id", HaveLen(36))))
					Expect(unpacked(used["network-config"])).To(HavePrefix(`{"network":{"version":2`))
					Expect(other).NotTo(HaveKey(HavePrefix("guestinfo.")), "Garden Linux would run nothing")
				}
				if data == ignition {
					Expect(unpacked(used[key])).To(And(ContainSubstring(`"version":"3.3.0"`), ContainSubstring("/etc/hostname")))
				} else {
					Expect(partsOf(unpacked(used[key]))).To(ContainElement(data))
				}
				Expect(used[key+".encoding"]).To(Equal(encoding))
				Expect(other).NotTo(ContainElement(used[key]))
				Expect(vm.ExtraConfig).To(HaveKeyWithValue("disk.enableUUID", "TRUE"))
			})
		},
		Entry("Ubuntu's OVA", vcdsim.Template, "", cloudConfig, "ovf", "user-data", ""),
		Entry("Ubuntu's OVA, with a long script", vcdsim.Template, "", long, "ovf", "user-data", ""),
		Entry("Ubuntu's OVA, told to use guestinfo", vcdsim.Template, "extraConfig", cloudConfig, "extraConfig", "guestinfo.userdata", "base64"),
		Entry("Garden Linux", vcdsim.GardenLinuxTemplate, "", userData, "ovf", "user-data", ""),
		Entry("a template without properties", vcdsim.DebianTemplate, "", userData, "extraConfig", "guestinfo.userdata", "base64"),
		Entry("a template without properties, told to use OVF", vcdsim.DebianTemplate, "ovf", userData, "ovf", "user-data", ""),
		Entry("Flatcar", vcdsim.FlatcarTemplate, "", ignition, "extraConfig", ignitionKey, "base64"),
		Entry("Flatcar, told to use OVF", vcdsim.FlatcarTemplate, "ovf", ignition, "ovf", ignitionKey, "base64"),
		Entry("Ignition on a template that declares user-data", vcdsim.Template, "", ignition, "extraConfig", ignitionKey, "base64"),
	)

	it("leaves the template's other OVF properties", func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		Expect(w.vm("worker").Properties).To(HaveKey("seedfrom"))
	})

	it("may be as large as guestinfo allows, on a template that reads guestinfo", func(w *world) {
		w.set(spec{"vAppTemplateName": vcdsim.DebianTemplate})
		w.setSecret("userData", noise(56<<10))
		Expect(w.create("worker")).To(Succeed())
	})

	it("stands unedited between the additions", func(w *world) {
		w.set(additions)
		for name, data := range map[string]string{"script": userData, "config": cloudConfig, "message": mimeMessage} {
			w.setSecret("userData", data)
			Expect(w.create(name)).To(Succeed())
			_, body, _ := strings.Cut(data, "\r\n\r\n")
			Expect(partsOf(userDataOf(w.vm(name)))).To(HaveExactElements(
				ContainSubstring("/etc/systemd/network/"), BeElementOf(data, body), HaveSuffix("packages: [jq]"), ContainSubstring("AAAAC3")))
		}
	})

	DescribeTable("that cannot reach the guest is refused before any clone",
		func(changes spec, data string, parts ...string) {
			inWorld(vcdsim.Config{}, func(w *world) {
				w.set(changes)
				w.setSecret("userData", data)
				Expect(w.create("worker")).To(failWith(codes.InvalidArgument, parts...))
				Expect(w.VApps()).To(BeEmpty())
			})
		},
		Entry("Ignition with cloud-config", additions, ignition, "Ignition", "remove providerSpec.guest.cloudConfig"),
		Entry("Ignition with a pool address by OVF and no network files", spec{"guest": spec{"channel": "ovf", "network": "cloud-init"}}, ignition, "ipMode DHCP"),
		Entry("too large for the channel of its template", spec{}, noise(56<<10), "too large", "set guest.channel to extraConfig"),
		Entry("an unknown format with additions", spec{"publicKey": awkwardKey}, "hello", "cannot take additions"),
		Entry("too large for OVF", spec{"guest": spec{"channel": "ovf"}}, noise(56<<10), "too large", "53248"),
		Entry("too large with its additions", spec{"guest": spec{"cloudConfig": spec{"a": noise(40 << 10)}}}, noise(40<<10), "too large"),
	)

	it("goes by OVF without the right to ExtraConfig, with a word on what CSI needs", func(w *world) {
		w.Revoke(vcdsim.RightExtraConfig)
		w.set(spec{"guest": spec{"channel": "ovf"}})
		Expect(w.create("worker")).To(Succeed())
		w.expectNode("worker")
		Expect(w.cluster.Events).To(ConsistOf(HavePrefix("DiskUUIDNotSet")))

		w.set(spec{"extraConfig": spec{"a": "b"}})
		Expect(w.create("demanding")).To(failWith(codes.FailedPrecondition, "Preserve All ExtraConfig"))
	})
})

// noise returns a script that takes about that many bytes once it is compressed and encoded.
func noise(size int) string {
	random := make([]byte, size*3/4)
	_, _ = rand.Read(random)
	return "#!/bin/sh\n" + base64.StdEncoding.EncodeToString(random)
}
