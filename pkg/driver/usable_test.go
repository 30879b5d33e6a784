package driver_test

import (
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

func (w *world) check() (driver.Report, error) { return w.driver.Check(w.ctx, w.class, w.secret) }

// says matches a finding with that result, whose message holds the words.
func says(result driver.Result, words string) types.GomegaMatcher {
	return And(HaveField("Result", result), HaveField("Message", ContainSubstring(words)))
}

// expectUnusable checks that the check, the class and a create all give the same reason, and that nothing is cloned.
func (w *world) expectUnusable(check, reason string) {
	GinkgoHelper()
	clones := w.Stats().Clones
	Expect(w.finding(check)).To(says(driver.Fail, reason))
	Expect(w.check()).Error().To(MatchError(ContainSubstring(reason)))
	Expect(w.create("worker")).To(failWith(codes.InvalidArgument, reason))
	Expect(w.Stats().Clones).To(Equal(clones))
}

var _ = Describe("Something that VCD lists as unusable", func() {
	DescribeTable("is a template whose upload is not done", func(state vcdsim.TemplateState, reason string) {
		inWorld(vcdsim.Config{}, func(w *world) {
			Expect(w.SetTemplateState(vcdsim.Template, state)).To(Succeed())
			w.expectUnusable("template", reason)
			Expect(w.SetTemplateState(vcdsim.Template, vcdsim.TemplateReady)).To(Succeed())
			Expect(w.create("worker")).To(Succeed())
		})
	},
		Entry("with its VM", vcdsim.TemplateUploading, "UNRESOLVED"),
		Entry("without a VM", vcdsim.TemplateEmpty, "UNRESOLVED"),
		Entry("that has failed", vcdsim.TemplateFailed, "FAILED_CREATION"),
	)

	it("is a disabled VDC, in which Machines can still be deleted", func(w *world) {
		Expect(w.create("old")).To(Succeed())
		Expect(w.SetVDCEnabled(vcdsim.VDC, false)).To(Succeed())
		Expect(w.create("worker")).To(failWith(codes.InvalidArgument, "is disabled"), "what was known of the VDC is read again")
		w.expectUnusable("vdc", `VDC "workers" is disabled`)
		Expect(w.delete("old")).To(Succeed())

		Expect(w.SetVDCEnabled(vcdsim.VDC, true)).To(Succeed())
		Expect(w.create("worker")).To(Succeed())
	})

	it("is a disabled storage policy, of the VM or of a data disk", func(w *world) {
		Expect(w.SetStoragePolicyEnabled(vcdsim.FastStoragePolicy, false)).To(Succeed())
		w.set(spec{"dataDisks": []spec{{"size": 10, "storagePolicy": vcdsim.FastStoragePolicy}}})
		Expect(w.check()).Error().To(MatchError(ContainSubstring(`dataDisks.0.storagePolicy: storage policy "fast" is disabled`)))

		w.set(spec{"dataDisks": nil, "storagePolicy": vcdsim.FastStoragePolicy})
		Expect(w.finding("policies")).To(says(driver.Fail, `"fast" is disabled`))
		Expect(w.create("worker")).To(failWith(codes.FailedPrecondition, `"fast" is disabled`))
	})

	DescribeTable("is a network", func(network vcdsim.NetworkConfig, reason string) {
		inWorld(vcdsim.Config{}, func(w *world) {
			network.Name = "odd"
			w.AddNetwork(network)
			w.set(spec{"networkName": "odd"})
			w.expectUnusable("networks", reason)
		})
	},
		Entry("that is unfinished", vcdsim.NetworkConfig{PoolSize: 5, Unfinished: true}, "not completely created"),
		Entry("whose subnet is disabled", vcdsim.NetworkConfig{PoolSize: 5, Disabled: true}, "is disabled"),
		Entry("without a subnet", vcdsim.NetworkConfig{NoGateway: true}, "no subnet"),
	)
})

var _ = DescribeTable("A network that leaves a guest short is named by the check and on the class", func(network vcdsim.NetworkConfig, class spec, warning string) {
	inWorld(vcdsim.Config{}, func(w *world) {
		network.Name = "odd"
		w.AddNetwork(network)
		w.set(class)
		report, err := w.check()
		Expect(err).NotTo(HaveOccurred())
		if warning == "" {
			Expect(report.Warnings).To(BeEmpty())
			Expect(w.finding("networks").Result).To(Equal(driver.Pass))
			Expect(w.create("worker")).To(Succeed())
			return
		}
		Expect(report.Warnings).To(ConsistOf(And(ContainSubstring(`"odd"`), ContainSubstring(warning))))
		Expect(w.finding("networks")).To(says(driver.Warn, warning))
	})
},
	Entry("no DNS", vcdsim.NetworkConfig{PoolSize: 5, NoDNS: true}, spec{"networkName": "odd"}, "no DNS server"),
	Entry("no gateway", vcdsim.NetworkConfig{PoolSize: 5, NoGateway: true}, spec{"networkName": "odd"}, "no gateway"),
	Entry("no way out", vcdsim.NetworkConfig{DHCP: true, Isolated: true}, spec{"networkName": "odd", "ipMode": "DHCP"}, "isolated"),
	Entry("no static pool", vcdsim.NetworkConfig{DHCP: true}, spec{"additionalNetworks": []string{"odd"}}, "no static pool"),
	Entry("no DNS on a later NIC that is the primary one", vcdsim.NetworkConfig{PoolSize: 5, NoDNS: true},
		spec{"additionalNetworks": []spec{{"networkName": "odd", "isPrimary": true}}}, "no DNS server"),
	Entry("but DHCP brings its own settings", vcdsim.NetworkConfig{DHCP: true, NoDNS: true}, spec{"networkName": "odd", "ipMode": "DHCP"}, ""),
	Entry("but a second NIC needs only an address", vcdsim.NetworkConfig{PoolSize: 5, NoDNS: true, NoGateway: true, Isolated: true}, spec{"additionalNetworks": []string{"odd"}}, ""),
)

var _ = Describe("A name in VCD with white space around it", func() {
	it("is found without that space", func(w *world) {
		w.AddCatalog(vcdsim.Org, " spaced", "ubuntu-spaced ")
		w.AddNetwork(vcdsim.NetworkConfig{Name: "spaced ", PoolSize: 5})
		w.AddStoragePolicy("spaced\u00a0")
		w.set(spec{"catalogName": "spaced", "vAppTemplateName": "ubuntu-spaced", "networkName": "Spaced", "storagePolicy": "spaced"})
		Expect(w.create("worker")).To(Succeed())
		w.expectNode("worker")
	})

	it("loses to the exact name, and is listed as it is", func(w *world) {
		w.AddCatalog(vcdsim.Org, vcdsim.Catalog, vcdsim.Template+" ")
		Expect(w.SetTemplateState(vcdsim.Template+" ", vcdsim.TemplateFailed)).To(Succeed())
		Expect(w.create("worker")).To(Succeed())
		w.set(spec{"vAppTemplateName": "unknown"})
		Expect(w.create("other")).To(failWith(codes.InvalidArgument, `"ubuntu-24.04 "`))
	})
})

var _ = DescribeTable("A vApp network that has the VDC network's name, but is not bridged, gets no clone", func(mode string) {
	inWorld(vcdsim.Config{}, func(w *world) {
		Expect(w.create("first")).To(Succeed())
		Expect(w.FenceNetwork(sharedVApp, vcdsim.Network, mode)).To(Succeed())
		Expect(w.finding("networks")).To(says(driver.Fail, mode+", not bridged"))
		Expect(w.create("second")).To(failWith(codes.InvalidArgument, mode+", not bridged"))
		Expect(w.Stats().Clones).To(Equal(1))
	})
}, Entry(nil, "isolated"), Entry(nil, "natRouted"))

var _ = it("A fenced vApp network is in the way of no other network", func(w *world) {
	Expect(w.create("first")).To(Succeed())
	Expect(w.FenceNetwork(sharedVApp, vcdsim.Network, "natRouted")).To(Succeed())
	w.set(spec{"networkName": vcdsim.OtherNetwork})
	Expect(w.create("second")).To(Succeed())
})
