package api_test

import (
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const minimalSpec = "cluster: dev\ncatalogName: images\nvAppTemplateName: ubuntu\nnetworkName: nodes\n"

func classWith(providerSpec string) *v1alpha1.MachineClass {
	GinkgoHelper()
	class := &v1alpha1.MachineClass{Provider: "VCD"}
	var err error
	class.ProviderSpec.Raw, err = yaml.YAMLToJSON([]byte(providerSpec))
	Expect(err).NotTo(HaveOccurred())
	return class
}

func decodeSpec(providerSpec string) (*api.ProviderSpec, error) {
	return api.DecodeProviderSpecFromMachineClass(classWith(providerSpec))
}

// errorOf drops the partial result that comes with an error.
func errorOf[T any](_ T, err error) error { return err }

var plainGuest = api.Guest{Channel: api.ChannelExtraConfig, Network: api.NetworkCloudInit}

var _ = Describe("A providerSpec", func() {
	It("needs four keys, and has defaults for the rest", func() {
		Expect(decodeSpec(minimalSpec)).To(Equal(&api.ProviderSpec{
			Cluster: "dev", CatalogName: "images", VAppTemplateName: "ubuntu",
			NIC:   api.NIC{NetworkName: "nodes", IPMode: api.IPModePool, NetworkAdapterType: "VMXNET3", IsPrimary: true},
			Guest: plainGuest, AntiAffinity: api.AntiAffinityNone,
		}))
	})

	It("may be written as for the fork, and warns once of the portal's keys without printing them", func() {
		Expect(decodeSpec(`
apiVersion: mcm.gardener.cloud/v1alpha1
kind: ProviderSpec
Cluster: dev
workerpoolname: pool
zone: "1"
CATALOGNAME: images
vapptemplatename: "24.04"
vcpu: "4"
RAM: "8192"
disk: "40"
storagePolicy: "*"
networkName: nodes
ipMode: dhcp
networkAdapterType: e1000e
isPrimary: "True"
vGPU: none
vGpuID: ""
publicKey: ""
apiUrl: https://portal.example.com
vpcToken: hush
`)).To(Equal(&api.ProviderSpec{
			Cluster: "dev", WorkerPoolName: "pool", Zone: "1", CatalogName: "images", VAppTemplateName: "24.04",
			VCPU: 4, RAMMiB: 8192, DiskMiB: 40 << 10, StoragePolicy: "*",
			NIC:   api.NIC{NetworkName: "nodes", IPMode: api.IPModeDHCP, NetworkAdapterType: "E1000E", IsPrimary: true},
			Guest: plainGuest, AntiAffinity: api.AntiAffinityNone,
			Warnings: []string{"providerSpec keys for the FPT Cloud portal are ignored: apiUrl, vpcToken"},
		}))
	})

	DescribeTable("takes values as they are typed or pasted",
		func(line, field string, want any) {
			Expect(decodeSpec(minimalSpec + line)).To(HaveField(field, BeEquivalentTo(want)))
		},
		Entry(nil, "ram: 8Gi", "RAMMiB", 8192),
		Entry(nil, "ram: 8 GB", "RAMMiB", 8192),
		Entry(nil, "ram: 8g", "RAMMiB", 8192),
		Entry(nil, "ram: 1.5GiB", "RAMMiB", 1536),
		Entry(nil, "ram: 4096Mi", "RAMMiB", 4096),
		Entry(nil, "ram: \"8\u00a0GB\"", "RAMMiB", 8192),
		Entry(nil, "vGPU: GPU", "GPU", true),
		Entry(nil, "vGPU: a100", "GPU", false),
		Entry(nil, "vgpuid: a100", "GPU", true),
		Entry(nil, "dataDisks: [100, {Size: 1Ti, storagepolicy: fast}]", "DataDisks", []api.DataDisk{{SizeMiB: 100 << 10}, {SizeMiB: 1 << 20, StoragePolicy: "fast"}}),
		Entry(nil, "dataDisks: 10Gi", "DataDisks", []api.DataDisk{{SizeMiB: 10 << 10}}),
		Entry(nil, "additionalNetworks: [b]", "AdditionalNetworks", []api.NIC{{NetworkName: "b", IPMode: "POOL", NetworkAdapterType: "VMXNET3"}}),
		Entry(nil, "additionalNetworks: [{networkName: b, isPrimary: yes}]", "IsPrimary", false),
		Entry(nil, "isPrimary: false", "IsPrimary", true),
		Entry(nil, "metadata: {Team: ' \"a\" ', cost: 7, none: null}", "Metadata", map[string]string{"Team": ` "a" `, "cost": "7"}),
		Entry(nil, "guest: {Channel: OVF}", "Guest.Channel", "ovf"),
		Entry(nil, "guest: {proxy: 'proxy:3128'}", "Guest.Proxy.HTTP", "http://proxy:3128"),
		Entry(nil, "guest: {proxy: {httpProxy: p, noProxy: 'a, .b'}}", "Guest.Proxy.NoProxy", []string{"a", ".b"}),
		Entry(nil, "guest: {proxy: {httpProxy: p, noProxy: [a, 10.0.0.0/8]}}", "Guest.Proxy.NoProxy", []string{"a", "10.0.0.0/8"}),
		Entry(nil, "guest: {cloudConfig: {runcmd: [a]}}", "Guest.CloudConfig", "runcmd:\n- a\n"),
		Entry(nil, "antiAffinity: Required", "AntiAffinity", "required"),
		Entry(nil, "antiAffinity: true", "AntiAffinity", "preferred"),
		Entry(nil, "ram: null", "RAMMiB", 0),
		Entry(nil, "disk: 51200Mi", "DiskMiB", 51200),
		Entry(nil, "disk: 1Ti", "DiskMiB", 1<<20),
		Entry(nil, "vCPU: ' 4 '", "VCPU", 4),
		Entry(nil, "vCPU: '4.0'", "VCPU", 4),
		Entry(nil, "ipMode: Static - IP Pool", "IPMode", "POOL"),
		Entry(nil, "vAppName: \"\\uFEFF my app\\u200B\\r\\n\"", "VAppName", "my app"),
		Entry(nil, "vAppName: “my app”", "VAppName", "my app"),
		Entry(nil, "vAppName: Linux (prod); a,b", "VAppName", "Linux (prod); a,b"),
		Entry(nil, "publicKey: \"ssh-rsa AAAA1 a\\r\\n\\r\\nssh-rsa AAAA2\\n\"", "PublicKey", "ssh-rsa AAAA1 a\nssh-rsa AAAA2"),
	)

	DescribeTable("says what to write instead",
		func(line, message string) {
			Expect(errorOf(decodeSpec(minimalSpec + line))).To(MatchError(ContainSubstring(message)))
		},
		Entry(nil, "ram: 8", `providerSpec.ram: Invalid value: "8": a bare number is in MiB, and 8 MiB is too little for a node; for 8 GiB write 8Gi`),
		Entry(nil, "ram: 1,5Gi", "a number with an optional unit"),
		Entry(nil, "ram: -1024", "a number with an optional unit"),
		Entry(nil, "ram: 1027", "multiple of 4 MiB, such as 1028Mi"),
		Entry(nil, "ram: 8589934592", "from 512Mi to 24Ti"),
		Entry(nil, "disk: 51200", "write 51200Mi"),
		Entry(nil, "disk: 0", "from 1Gi to 62Ti"),
		Entry(nil, "vcpu: 2.5", "providerSpec.vcpu: Invalid value: \"2.5\": must be a whole number"),
		Entry(nil, "vCPU: [4]", "must be a single value"),
		Entry(nil, "vCPU: 2\nvcpu: 4", `given as both "vCPU" and "vcpu"`),
		Entry(nil, "ipMode: MANUAL", "must be POOL or DHCP"),
		Entry(nil, "networkAdapterType: virtio", "must be one of VMXNET3"),
		Entry(nil, "isPrimary: maybe", "must be true or false"),
		Entry(nil, "vAppName: \"a\\nb\"", "one line"),
		Entry(nil, "zone: "+strings.Repeat("z", 129), "at most 128 characters"),
		Entry(nil, "publicKey: ~/.ssh/id_rsa.pub", "OpenSSH public keys"),
		Entry(nil, "vCPU: 6\ncoresPerSocket: 4", "providerSpec.coresPerSocket: Invalid value: 4 does not divide the 6"),
		Entry(nil, "vGPU: gpu\nplacementPolicy: a", "providerSpec.placementPolicy: Forbidden: a GPU pool"),
		Entry(nil, "dataDisks: [10, {sise: 5}]", `providerSpec.dataDisks.1.sise: Forbidden: unknown key; did you mean "size"?; providerSpec.dataDisks.1.size: Required`),
		Entry(nil, "dataDisks: [10, null]", "providerSpec.dataDisks.1: Required"),
		Entry(nil, "dataDisks: ["+strings.Repeat("1,", 16)+"]", "at most 15 items"),
		Entry(nil, "isPrimary: true\nadditionalNetworks: [{networkName: b, isPrimary: true}]", "providerSpec.additionalNetworks.0.isPrimary: Forbidden"),
		Entry(nil, "extraConfig: {GuestInfo.UserData.encoding: x}", "the provider sets this key"),
		Entry(nil, "extraConfig: {disk.EnableUUID: false}", "the provider sets this key"),
		Entry(nil, "extraConfig: {a b: x}", "no space"),
		Entry(nil, "extraConfig: {a: \"\\0\"}", "no control characters"),
		Entry(nil, "extraConfig: [a]", "must be an object"),
		Entry(nil, "metadata: {vcd.gardener.cloud/owner: x}", "the provider's own"),
		Entry(nil, "metadata: {a;b: x}", "no semicolon"),
		Entry(nil, "metadata: {a: {b: c}}", "providerSpec.metadata.a: Invalid value: must be a single value"),
		Entry(nil, "guest: ovf", "providerSpec.guest: Invalid value: must be an object"),
		Entry(nil, "guest: {channel: cdrom}", "must be extraConfig or ovf"),
		Entry(nil, "guest: {proxy: {noProxy: a}}", "providerSpec.guest.proxy.httpProxy: Required"),
		Entry(nil, "guest: {cloudConfig: \"#!/bin/sh\\necho\"}", "not a script"),
		Entry(nil, "guest: {cloudConfig: {merge_how: 'dict(replace)'}}", "could drop parts"),
		Entry(nil, "antiAffinity: hard", "must be one of none, preferred, required"),
	)

	DescribeTable("stays valid, with a warning, where YAML may have changed the meaning",
		func(line, message string) {
			Expect(decodeSpec(minimalSpec + line)).To(HaveField("Warnings", HaveExactElements(ContainSubstring(message))))
		},
		Entry(nil, "vAppName: 1.30", `providerSpec.vAppName is a number where text belongs, and is read as "1.3", which may not be what was typed; put it in quotes`),
		Entry(nil, "zone: no", `providerSpec.zone is a boolean where text belongs, and is read as "false"`),
		Entry(nil, "additionalNetworks: [0123]", "providerSpec.additionalNetworks.0 is a number"),
		Entry(nil, "dataDisks: [{size: 10, storagePolicy: 1e3}]", "providerSpec.dataDisks.0.storagePolicy is a number"),
		Entry(nil, "metadata: {release: 1.10}", "providerSpec.metadata.release is a number"),
		Entry(nil, "extraConfig: {a: on}", "providerSpec.extraConfig.a is a boolean"),
		Entry(nil, "vGPU: true", `providerSpec.vGPU is "true", which does not make a GPU pool; write gpu`),
		Entry(nil, "vGPU: a100", "does not make a GPU pool"),
	)

	It("warns of a misspelt key in the class's annotations and capacity", func() {
		class := classWith(minimalSpec)
		class.Annotations = map[string]string{api.Prefix + "pause-until": "", api.AnnotationVApps: ""}
		class.NodeTemplate = &v1alpha1.NodeTemplate{Capacity: corev1.ResourceList{"cpu": {}, "memroy": {}, "nvidia.com/gpu": {}}}
		Expect(api.DecodeProviderSpecFromMachineClass(class)).To(HaveField("Warnings", HaveExactElements(
			ContainSubstring(`did you mean "vcd.gardener.cloud/paused-until"`), ContainSubstring(`did you mean "memory"`))))
	})

	It("refuses cloud-config whose aliases expand too far", func() {
		text := "a: &a " + strings.Repeat("x", 100<<10) + `\nb: &b [` + strings.Repeat("*a,", 10) + `]\nc: [` + strings.Repeat("*b,", 10) + "]"
		Expect(errorOf(decodeSpec(minimalSpec + `guest: {cloudConfig: "` + text + `"}`))).To(MatchError(MatchRegexp("guest.cloudConfig: .*aliases expand")))
	})

	DescribeTable("suggests the nearest key",
		func(typed, meant string) {
			Expect(errorOf(decodeSpec(minimalSpec + typed + ": x"))).To(MatchError("providerSpec." + typed + `: Forbidden: unknown key; did you mean "` + meant + `"?`))
		},
		Entry(nil, "netwrokName", "networkName"),
		Entry(nil, "network", "networkName"),
		Entry(nil, "catalog_name", "catalogName"),
		Entry(nil, "templateName", "vAppTemplateName"),
		Entry(nil, "vApp", "vAppName"),
		Entry(nil, "cpus", "vCPU"),
		Entry(nil, "memory", "ram"),
		Entry(nil, "diskSize", "disk"),
		Entry(nil, "storageProfile", "storagePolicy"),
		Entry(nil, "clusterName", "cluster"),
	)

	It("reports every mistake, and still returns what finds its VMs", func() {
		spec, err := decodeSpec("cluster: dev\nvdc: west\nram: 8\nvCPU: many")
		for _, path := range []string{"catalogName", "vAppTemplateName", "networkName", "ram", "vCPU"} {
			Expect(err).To(MatchError(ContainSubstring("providerSpec." + path + ":")))
		}
		Expect(spec).To(And(HaveField("Cluster", "dev"), HaveField("VDC", "west")))
	})

	It("never quotes what may be a secret", func() {
		_, err := decodeSpec(minimalSpec + "vpcTokn: hush\npublicKey: '-----BEGIN OPENSSH PRIVATE KEY----- hush'\n" +
			"extraConfig: {a b: hush}\nguest: {proxy: 'http://u:hush%@p', cloudConfig: 'hush: ['}")
		Expect(err).To(MatchError(And(ContainSubstring("vpcTokn"), ContainSubstring("private key"), Not(ContainSubstring("hush")))))
	})

	It("refuses what is no spec at all", func() {
		Expect(errorOf(decodeSpec("[1]"))).To(MatchError(ContainSubstring("must be an object")))
		Expect(errorOf(decodeSpec("zone: " + strings.Repeat("z", 300<<10)))).To(MatchError(ContainSubstring("262144 bytes")))
		Expect(errorOf(api.DecodeProviderSpecFromMachineClass(&v1alpha1.MachineClass{}))).To(MatchError(ContainSubstring("providerSpec.cluster: Required")))
	})

	DescribeTable("belongs to a class of this provider or the fork",
		func(provider string, served bool) {
			class := classWith(minimalSpec)
			class.Provider = provider
			_, err := api.DecodeProviderSpecFromMachineClass(class)
			Expect(err == nil).To(Equal(served))
		},
		Entry(nil, "vcd", true), Entry(nil, "FPTCloud", true), Entry(nil, "fptcloud-vmware", true),
		Entry(nil, "AWS", false), Entry(nil, "", false),
	)
})

var _ = DescribeTable("A provider ID",
	func(id, wantUUID string, wantOurs bool) {
		uuid, ours := api.ParseProviderID(id)
		Expect(uuid).To(Equal(wantUUID))
		Expect(ours).To(Equal(wantOurs))
	},
	Entry("of ours", "vmware-cloud-director://urn:vcloud:vm:"+someUUID, someUUID, true),
	Entry("in upper case", "vmware-cloud-director://urn:vcloud:vm:"+strings.ToUpper(someUUID), someUUID, true),
	Entry("of a vApp", "vmware-cloud-director://urn:vcloud:vapp:"+someUUID, someUUID, false),
	Entry("of the fork", "fptcloud://"+someUUID, someUUID, false),
	Entry("of another cloud", "aws:///eu-west-1a/i-0123", "", false),
)

const someUUID = "9bb33684-8642-4279-8af2-24eed5f129a6"
