package api_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// decodeSecret decodes a working Secret with some keys changed. An empty value removes a key.
func decodeSecret(keysAndValues ...string) (*api.Secret, error) {
	data := map[string][]byte{"url": []byte("vcd.example.com"), "org": []byte("acme"), "username": []byte("ann"), "password": []byte("hush")}
	for i := 0; i < len(keysAndValues); i += 2 {
		if data[keysAndValues[i]] = []byte(keysAndValues[i+1]); keysAndValues[i+1] == "" {
			delete(data, keysAndValues[i])
		}
	}
	return api.DecodeSecret(data)
}

var _ = Describe("A Secret", func() {
	It("may use the fork's keys, in any letter case, with the line ends that editors add", func() {
		Expect(api.DecodeSecret(map[string][]byte{
			"fptcloudHref": []byte("https://vcd.example.com/api\n"), "fptcloudOrg": []byte("\ufeffacme\r\n"), "FPTCLOUDVDC": []byte(" west "),
			"fptcloudUser": []byte("ann@ACME\n"), "fptcloudPassword": []byte(" 'a b' \r\n"), "Insecure": []byte("Yes\n"), "other": []byte("x"),
		})).To(Equal(&api.Secret{URL: "https://vcd.example.com", Org: "acme", VDC: "west", Username: "ann", Password: " 'a b' ", Insecure: true}))
	})

	It("prefers an API token to a password", func() {
		Expect(decodeSecret("apiToken", "token\n")).To(Equal(&api.Secret{URL: "https://vcd.example.com", Org: "acme", APIToken: "token"}))
	})

	It("keeps a user name that is a mail address", func() {
		Expect(decodeSecret("username", "ann@example.com")).To(HaveField("Username", "ann@example.com"))
	})

	DescribeTable("takes an address as it is pasted",
		func(pasted, origin string) {
			Expect(decodeSecret("url", pasted)).To(HaveField("URL", origin))
		},
		Entry(nil, "HTTPS://VCD.Example.com:443/api/", "https://vcd.example.com"),
		Entry(nil, "vcd.example.com:8443", "https://vcd.example.com:8443"),
		Entry(nil, "https://vcd.example.com/tenant/acme/vdcs/1/vm?x=1#y", "https://vcd.example.com"),
		Entry(nil, "vcd.example.com/login?redirectTo=https://other.example.com", "https://vcd.example.com"),
		Entry(nil, " <https://vcd.example.com/cloudapi>\n", "https://vcd.example.com"),
		Entry(nil, `"https://[::1]:8443"`, "https://[::1]:8443"),
	)

	It("takes the org from the portal's address, unless it is given", func() {
		Expect(decodeSecret("org", "", "url", "vcd.example.com/tenant/other/vdcs")).To(HaveField("Org", "other"))
		Expect(decodeSecret("org", "", "url", "vcd.example.com/login?service=tenant:other")).To(HaveField("Org", "other"))
		Expect(decodeSecret("org", "https://vcd.example.com/tenant/other/")).To(HaveField("Org", "other"))
		Expect(decodeSecret("url", "vcd.example.com/tenant/other")).To(HaveField("Org", "acme"))
	})

	It("takes a CA bundle that is indented, or encoded once too often", func() {
		server := httptest.NewTLSServer(nil)
		server.Close()
		ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
		for _, typed := range []string{ca, strings.ReplaceAll(ca, "\n", "\r\n    "), base64.StdEncoding.EncodeToString([]byte(ca)), "\xff\xfe" + strings.Join(strings.Split(ca, ""), "\x00") + "\x00"} {
			Expect(decodeSecret("caBundle", typed)).To(HaveField("CABundle", ca))
		}
	})

	DescribeTable("names a mistake without quoting a value",
		func(key, value, message string) {
			Expect(errorOf(decodeSecret(key, value))).To(MatchError(And(ContainSubstring(message), Not(ContainSubstring("hush")))))
		},
		Entry(nil, "url", "", "secret.url: Required"),
		Entry(nil, "url", "http://vcd.example.com", "must begin with https://"),
		Entry(nil, "url", "https://ann:hush@vcd.example.com", "must not hold a user"),
		Entry(nil, "url", "https://hush hush", "must be an address"),
		Entry(nil, "org", "system", "must be a tenant organization"),
		Entry(nil, "fptcloudPassword", "hush2", `given as both "fptcloudPassword" and "password"`),
		Entry(nil, "caBundle", "hush", "holds no PEM certificate"),
		Entry(nil, "insecure", "hush", "must be true or false"),
		Entry(nil, "proxyURL", "http://ann:hush%@proxy", "secret.proxyURL"),
	)

	Context("made on Windows", func() {
		typed := map[string]string{
			"url": "vcd.example.com", "org": "acme", "vdc": "wést", "username": "ann", "password": "hüsh", "apiToken": "hush", "insecure": "true", "proxyURL": "proxy:3128",
		}
		encoded := func(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
			value, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
			return value
		}

		It("means the same in every key", func() {
			for key, text := range typed {
				want, err := decodeSecret(key, text)
				Expect(err).NotTo(HaveOccurred())
				for _, saved := range []string{"\ufeff" + text, encoded(unicode.LittleEndian, unicode.UseBOM, text+"\r\n"), encoded(unicode.BigEndian, unicode.UseBOM, text)} {
					Expect(decodeSecret(key, saved)).To(Equal(want), key)
				}
			}
		})

		It("is refused by key and cause where it cannot be read, and then gives no login to try", func() {
			for key, text := range typed {
				for saved, cause := range map[string]string{
					encoded(unicode.LittleEndian, unicode.IgnoreBOM, text): "UTF-16", "h\xfcsh": "not UTF-8", "hush\r\nhush": "more than one line", "hush\x1a": "control character",
				} {
					secret, err := decodeSecret(key, saved)
					Expect(err).To(MatchError(And(MatchRegexp("^secret."+key+": [^;]*"+cause), Not(ContainSubstring("hush")))))
					if key == "vdc" || key == "insecure" {
						Expect(secret.URL).NotTo(BeEmpty(), key)
					} else {
						Expect(secret.URL).To(BeEmpty(), key)
					}
				}
			}
		})
	})

	DescribeTable("warns of a key that is ignored",
		func(keys string, want OmegaMatcher) {
			data := map[string][]byte{}
			for key := range strings.FieldsSeq("url org vdc username password " + keys) {
				data[key] = []byte("hush")
			}
			Expect(strings.Join(api.SecretWarnings(data), "; ")).To(want)
		},
		Entry(nil, "ca_bundle", Equal(`the Secret has the unknown key "ca_bundle", which is ignored; did you mean "caBundle"?`)),
		Entry(nil, "userdata", ContainSubstring(`did you mean "userData"`)),
		Entry(nil, "apiToken", Equal("secret.apiToken is set, so the password is ignored; remove one of them")),
		Entry(nil, "CABUNDLE proxyUrl userData kubeconfig", BeEmpty()),
	)

	It("reports every mistake, and points at a misspelt key", func() {
		Expect(errorOf(decodeSecret("org", "", "password", "", "pasword", "hush"))).
			To(MatchError(And(ContainSubstring("secret.org: Required"), ContainSubstring(`is "pasword" a misspelling`))))
	})

	It("says that it may not exist", func() {
		Expect(errorOf(api.DecodeSecret(nil))).To(MatchError(ContainSubstring("secretRef names an existing Secret")))
	})

	It("prints no credentials", func() {
		secret, _ := decodeSecret()
		Expect(fmt.Sprintf("%v %+v", secret, *secret)).NotTo(ContainSubstring("hush"))
	})
})
