package config_test

import (
	"net/netip"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/config"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const (
	clusterUUID = "0b5f6c1e-52a7-4f0e-9d3b-7c41e8a2d690"
	clusterID   = "urn:vcloud:entity:vmware:capvcdCluster:" + clusterUUID

	vmwareFile = `clusterid: ` + clusterID + `
vAppName: prod
vcd:
  host: https://vcd.example.com/
  org: acme
  vdc: workers
  isZoneEnabledCluster: false
loadbalancer:
  network: nodes
  vipSubnet: 203.0.113.1/24
  certAlias: ""
  enableVirtualServiceSharedIP: true
  ports: {http: 80, https: 443}
  oneArm: {startIP: 192.168.8.2, endIP: 192.168.8.100}
`
)

// theirs lays the files out as VMware's Deployment mounts them, after replacing some text of the configuration.
func (f folder) theirs(replacements ...string) config.Files {
	f.write("basic-auth/username", "acme/ccm\n")
	f.write("basic-auth/password", "secret\n")
	f.write("basic-auth/refreshToken", "")
	return config.Files{Config: f.write("vcloud-ccm-config.yaml", strings.NewReplacer(replacements...).Replace(vmwareFile))}
}

var _ = Describe("VMware's file", func() {
	var f folder
	BeforeEach(func() {
		f = newFolder()
		GinkgoT().Setenv("CLUSTER_ID", "")
	})

	It("is read unchanged, with the login from the folder beside it, and TLS is verified", func() {
		c, secret := load(f.theirs())
		Expect(c).To(Equal(&config.Config{
			APIVersion: config.APIVersion, Kind: config.Kind, Namespace: "kube-system", Cluster: clusterUUID,
			VDCs: []config.VDC{{Name: "workers"}}, VApps: []string{"prod"}, VMware: config.VMware{ClusterID: clusterID},
			LoadBalancers: &config.LoadBalancers{
				Network: "nodes", AddressRange: config.CIDR{Prefix: netip.MustParsePrefix("203.0.113.0/24")},
				InternalRange: internalRange(), AlwaysDNAT: true, Certificate: clusterID + "-cert",
			},
		}))
		Expect(secret).To(Equal(&api.Secret{URL: "https://vcd.example.com", Org: "acme", Username: "ccm", Password: "secret"}))
	})

	It("may leave out the range and oneArm, and take the ID from CLUSTER_ID", func() {
		GinkgoT().Setenv("CLUSTER_ID", "NO_RDE_"+clusterUUID+"\n")
		c, _ := load(f.theirs(clusterID, `""`, "203.0.113.1/24", "", "  oneArm:", "#", `certAlias: ""`, "certAlias: mine"))
		Expect(c.VMware.ClusterID).To(Equal("NO_RDE_" + clusterUUID))
		Expect(c.LoadBalancers).To(Equal(&config.LoadBalancers{Network: "nodes", Certificate: "mine"}))
	})

	It("prefers the refresh token, and takes the keys that only our Secret has", func() {
		files := f.theirs()
		f.write("basic-auth/refreshToken", "token\r\n")
		f.write("basic-auth/proxyURL", "proxy.example.com:3128")
		_, secret := load(files)
		Expect(secret).To(Equal(&api.Secret{URL: "https://vcd.example.com", Org: "acme", APIToken: "token", ProxyURL: "http://proxy.example.com:3128"}))
	})

	It("may hold the login itself", func() {
		_, secret := load(config.Files{Config: f.write("config.yaml", strings.Replace(vmwareFile, "  org:", "  user: ccm\n  secret: 0123\n  org:", 1))})
		Expect(secret).To(And(HaveField("Username", "ccm"), HaveField("Password", "0123")))
	})

	It("has a zone for each VDC of the zones file, if it asks for that", func() {
		files := f.theirs("Cluster: false", "Cluster: true")
		files.VMwareZones = f.write("zones.yaml", "zoneType: dcgroup\nzones:\n- {name: old, ovdcName: east}\n- {name: a, ovdcName: workers}\n- {name: b, ovdcName: east}\n")
		c, _ := load(files)
		Expect(c.VDCs).To(Equal([]config.VDC{{Name: "workers", Zone: "a"}, {Name: "east", Zone: "b"}}))

		f.write("zones.yaml", "zones: [{name: a, vdc: b}]\n")
		Expect(loadError(files)).To(MatchError(ContainSubstring(`zones.yaml: line 1: "zones[0].vdc" is no known key`)))
	})

	It("gets our own settings from a second file", func() {
		files := f.theirs()
		files.Extra = f.write("extra.yaml", minimal+"loadBalancers: {edgeGateway: edge, alwaysDNAT: false, replaceFirewallRules: true}\n")
		c, _ := load(files)
		Expect(c).To(And(HaveField("Cluster", "dev"), HaveField("VMware.ClusterID", clusterID), HaveField("LoadBalancers", HaveValue(And(
			HaveField("Network", ""), HaveField("EdgeGateway", "edge"), HaveField("AlwaysDNAT", false), HaveField("ReplaceFirewallRules", true), HaveField("InternalRange", internalRange()),
		)))))

		f.write("extra.yaml", header+"regoin: a\n")
		Expect(loadError(files)).To(MatchError(HavePrefix(files.Extra + ": line 3")))
	})

	DescribeTable("is refused with the key and the cause", func(old, replacement, message string) {
		Expect(loadError(f.theirs(old, replacement))).To(MatchError(ContainSubstring(message)))
	},
		Entry(nil, "vipSubnet", "vipSubnt", `"loadbalancer.vipSubnt" is no known key; did you mean "vipSubnet"?`),
		Entry(nil, "203.0.113.1/24", "VIP_SUBNET_CIDR", "loadbalancer.vipSubnet must be an IPv4 network"),
		Entry(nil, "endIP: 192.168.8.100", "", "loadbalancer.oneArm needs"),
		Entry(nil, "http: 80", "http: web", "loadbalancer.ports.http must be a whole number"),
		Entry(nil, clusterID, "", "clusterid is missing"),
		Entry(nil, "https://vcd.example.com/", "", "vcd.host is missing"),
		Entry(nil, "https://", "http://", "must begin with https://"),
		Entry(nil, "org: acme", "org: tenant", `the user is one of org "acme"`),
	)
})
