package main

import (
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = Describe("A class", Label("slow"), func() {
	DescribeTable("that has join passes", func(only part, template string) {
		class := strings.Replace(sample("machine-class-kubeadm.yaml"), vcdsim.Template, template, 1)
		Expect(runClass(class, only, vcdsim.Config{}, nil).passed()).To(BeTrue())
	},
		Entry("in the part about machines", machinesPart, vcdsim.Template),
		Entry("there with Flatcar too", machinesPart, vcdsim.FlatcarTemplate),
		Entry("in the part about the gateway", gatewayPart, vcdsim.Template),
	)

	It("gives the guests nothing of the user's, however its keys are spelt", func() {
		class := classWith(
			`" Guest": {Channel: extraConfig, network: networkd, "CloudConfig ": {runcmd: [theirs]}, proxy: "http://theirs.invalid:3128"}`,
			`PublicKey: ssh-ed25519 AAAAtheirs`,
			`extraconfig: {GuestInfo.vendordata: theirs, sched.mem.pin: "TRUE"}`,
		)
		var (
			sim     *vcdsim.Simulator
			mu      sync.Mutex
			started = map[string]map[string]string{}
		)
		observe := func(vcdsim.Exchange) {
			mu.Lock()
			defer mu.Unlock()
			for _, vm := range sim.VMs() {
				if vm.Status == "POWERED_ON" && vm.Name != "worker" {
					started[vm.Name] = vm.ExtraConfig
				}
			}
		}
		r := runClass(class, machinesPart, vcdsim.Config{Observe: observe}, func(s *vcdsim.Simulator, t *trial, _ func()) {
			sim = s
			Expect([]string{string(t.shared.ProviderSpec.Raw), string(t.own.ProviderSpec.Raw)}).NotTo(ContainElement(ContainSubstring("theirs")))
			Expect(t.spec.Guest).To(Equal(api.Guest{Channel: api.ChannelExtraConfig, ChannelNamed: true, Network: api.NetworkNetworkd, NetworkNamed: true}))
		})
		Expect(r.passed()).To(BeTrue())
		Expect(started).To(And(HaveLen(2), HaveEach(HaveKeyWithValue("sched.mem.pin", "TRUE")), Not(ContainElement(ContainElement("theirs")))))
	})

	DescribeTable("that has data disks gets the right answer about a new controller", func(refuses bool) {
		config := vcdsim.Config{Switches: vcdsim.Switches{Disks: vcdsim.DiskSwitches{NoHotAddController: refuses}}}
		r := runClass(classWith("dataDisks: [{size: 1}]"), machinesPart, config, nil)
		Expect(r.answers[hotController].verdict).To(Equal(yesIf(!refuses)))
		Expect(r.answers[hotController].evidence).To(MatchRegexp("attached to bus 2|controller cannot be added"))
	},
		Entry("from a VCD that adds one", false),
		Entry("from one that does not", true),
	)
})
