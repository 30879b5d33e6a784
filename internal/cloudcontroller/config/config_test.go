package config_test

import (
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/config"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

func TestConfig(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Cloud controller's configuration")
}

const (
	header  = "apiVersion: vcd.gardener.cloud/v1alpha1\nkind: CloudControllerConfig\n"
	minimal = header + "namespace: nodes\ncluster: dev\n"
)

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// folder holds the files of one spec.
type folder string

func newFolder() folder { return folder(GinkgoT().TempDir()) }

func (f folder) write(name, content string) string {
	GinkgoHelper()
	path := filepath.Join(string(f), name)
	Expect(os.MkdirAll(filepath.Dir(path), 0o700)).To(Succeed())
	Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

func (f folder) ours(text string) config.Files {
	for key, value := range map[string]string{"url": "vcd.example.com", "org": "acme", "vdc": "workers", "apiToken": "token"} {
		f.write("credentials/"+key, value)
	}
	return config.Files{Config: f.write("config.yaml", text), Credentials: filepath.Join(string(f), "credentials")}
}

func load(files config.Files) (*config.Config, *api.Secret) {
	GinkgoHelper()
	c, credentials, err := files.Load()
	Expect(err).NotTo(HaveOccurred())
	return c, must(credentials.Secret())
}

func loadError(files config.Files) error {
	_, _, err := files.Load()
	return err
}

func internalRange() config.Range {
	return config.Range{First: netip.MustParseAddr("192.168.8.2"), Last: netip.MustParseAddr("192.168.8.100")}
}

func full() *config.Config {
	return &config.Config{
		APIVersion: config.APIVersion, Kind: config.Kind, Namespace: "nodes", Cluster: "1.30",
		VDCs: []config.VDC{{Name: "no", Zone: "01"}, {Name: "Halle Süd"}}, VApps: []string{"control plane"}, Region: "north",
		LoadBalancers: &config.LoadBalancers{
			EdgeGateway: "edge", ServiceEngineGroup: "shared", IPSpace: "public", AddressRange: config.CIDR{Prefix: netip.MustParsePrefix("203.0.113.16/28")},
			InternalRange: internalRange(), AlwaysDNAT: true, Certificate: "wildcard", ReplaceFirewallRules: true,
		},
		Record: config.Record{DefinedEntity: true}, VMware: config.VMware{ClusterID: "NO_RDE_1"},
	}
}

// keysOf returns the path of every key of a type.
func keysOf(t reflect.Type, prefix string) (keys []string) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			return nil
		}
		inner, separator := field.Type, "."
		if inner.Kind() == reflect.Slice {
			separator = "[]."
		}
		if inner.Kind() == reflect.Slice || inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if keys = append(keys, prefix+name); inner.Kind() == reflect.Struct {
			keys = append(keys, keysOf(inner, prefix+name+separator)...)
		}
	}
	return keys
}

var _ = Describe("Our file", func() {
	It("is read back as another program has written it from the type", func() {
		small := &config.Config{APIVersion: config.APIVersion, Kind: config.Kind, Namespace: "a", Cluster: "b", LoadBalancers: &config.LoadBalancers{Network: "c"}}
		for _, written := range []*config.Config{full(), small} {
			Expect(config.Parse(must(yaml.Marshal(written)))).To(Equal(written))
		}
	})

	It("has a row in the reference for each key", func() {
		page := string(must(os.ReadFile("../../../docs/reference/cloud-config.md")))
		keys := keysOf(reflect.TypeFor[config.Config](), "")
		Expect(keys).To(ContainElements("vdcs[].zone", "loadBalancers.internalRange"))
		for _, key := range keys {
			Expect(page).To(ContainSubstring("\n| `%s` |", key))
		}
	})

	It("takes the VDC from the credentials, and has no load balancers, unless it says otherwise", func() {
		c, secret := load(newFolder().ours(minimal))
		Expect(c).To(And(HaveField("VDCs", []config.VDC{{Name: "workers"}}), HaveField("LoadBalancers", BeNil())))
		Expect(secret.URL).To(Equal("https://vcd.example.com"))
	})

	It("gives the same result as people type it, and as Windows saves it", func() {
		typed := "---\n" + header + `Namespace: nodes
cluster: 1.30
vdcs:
  - {name: no, zone: 01}
  - name: “Halle Süd”
    zone:
vApps: control plane
region: " north "
loadbalancers:
  edgeGateway: edge # the only one
  serviceEngineGroup: shared
  ipSpace: public
  addressRange: 203.0.113.17/28
  internalRange: 192.168.8.2 – 192.168.8.100
  alwaysDNAT: yes
  certificate: wildcard
  replaceFirewallRules: "True"
record: {definedEntity: on}
vmware: {clusterid: NO_RDE_1}
---
`
		windows := strings.ReplaceAll(typed, "\n", "\r\n")
		for _, text := range []string{typed, "\ufeff" + windows, must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows))} {
			Expect(config.Parse([]byte(text))).To(Equal(full()))
		}
	})

	DescribeTable("is refused with the key and the cause", func(text, message string) {
		Expect(loadError(newFolder().ours(text))).To(MatchError(And(ContainSubstring("config.yaml: "), ContainSubstring(message))))
	},
		Entry(nil, "# nothing\n", "the file is empty"),
		Entry(nil, "- a\n", "must be an object"),
		Entry(nil, minimal+"---\nregion: a\n", "line 6: a second document"),
		Entry(nil, minimal+"vdcs:\n\t- name: a\n", "line 6: a tab"),
		Entry(nil, minimal+"region: S\xfcd\n", "not UTF-8"),
		Entry(nil, minimal+"regoin: a\n", `line 5: "regoin" is no known key; did you mean "region"?`),
		Entry(nil, minimal+"loadBalancer: {network: a}\n", `did you mean "loadBalancers"?`),
		Entry(nil, minimal+"loadBalancers:\nnetwork: a\n", `line 6: "network" is no known key; the keys there are`),
		Entry(nil, minimal+"Cluster: other\n", "line 5: Cluster is given twice"),
		Entry(nil, minimal+"region: [a]\n", "region must be a single value"),
		Entry(nil, minimal+"region: !north east\n", "region begins with !"),
		Entry(nil, minimal+"region: |\n  a\n  b\n", "region must be one line"),
		Entry(nil, minimal+"vdcs: [workers]\n", "vdcs[0] must be an object, whose keys may be name, zone"),
		Entry(nil, minimal+"vdcs: [{zone: a}]\n", "vdcs[0].name is missing"),
		Entry(nil, minimal+"vdcs: [{name: a}, {name: A}]\n", `vdcs[1] names VDC "A" again`),
		Entry(nil, minimal+"vApps: [a, '']\n", "vApps has an empty item"),
		Entry(nil, minimal+"record: {definedEntity: maybe}\n", "record.definedEntity must be true or false"),
		Entry(nil, minimal+"loadBalancers: {}\n", "needs network or edgeGateway"),
		Entry(nil, minimal+"loadBalancers: {network: a, edgeGateway: b}\n", "has both"),
		Entry(nil, minimal+"loadBalancers: {network: a, addressRange: 203.0.113.5}\n", "loadBalancers.addressRange must be an IPv4 network"),
		Entry(nil, minimal+"loadBalancers: {network: a, internalRange: 10.0.0.9-10.0.0.1}\n", "loadBalancers.internalRange must be a first and a last"),
		Entry(nil, header+"namespace: My Nodes\n", "namespace must be the name of a namespace: that of the MachineClasses, or else kube-system; cluster is missing"),
		Entry(nil, header+"namespace: a\ncluster: "+strings.Repeat("x", 64), "at most 63"),
		Entry(nil, "namespace: a\ncluster: b\n", "it needs the lines"),
		Entry(nil, strings.Replace(minimal, "v1alpha1", "v2", 1)+"newKey: a\n", "apiVersion must be"),
		Entry(nil, "apiVersion: v1\nkind: ConfigMap\ndata: {}\n", "it is a whole ConfigMap"),
	)

	It("names the flag or the file that is missing", func() {
		Expect(loadError(config.Files{})).To(MatchError(ContainSubstring("--cloud-config is required")))
		files := newFolder().ours(minimal)
		Expect(os.Remove(filepath.Join(files.Credentials, "vdc"))).To(Succeed())
		Expect(loadError(files)).To(MatchError(ContainSubstring("vdcs is missing")))
		files.Credentials += "-gone"
		Expect(loadError(files)).To(MatchError(HavePrefix("--vcd-credentials: " + files.Credentials)))
		files.Config += "-gone"
		Expect(loadError(files)).To(MatchError(files.Config + ": no such file or directory"))
	})
})
