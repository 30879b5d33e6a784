package gatewaycheck_test

import (
	"context"
	"net/netip"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/finding"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/gatewaycheck"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

func TestGatewayCheck(t *testing.T) { virtual.RunSpecs(t, "The gateway's checks") }

// world is a simulator, and a load balancer of one port that is wanted on it.
type world struct {
	*drivertest.World
	network  string
	spec     loadbalancer.Spec
	settings loadbalancer.Settings
}

func runOn(switches vcdsim.Switches, body func(*world)) {
	drivertest.Run(vcdsim.Config{Switches: switches}, func(w *drivertest.World) {
		body(&world{World: w, network: vcdsim.Network, spec: loadbalancer.Spec{
			Purpose: owner.Purpose{Use: owner.UseEndpoint, Key: "api"},
			Ports:   []loadbalancer.Port{{Protocol: loadbalancer.TCP, Port: 6443, MemberPort: 6443}},
		}})
	})
}

func (w *world) gateway(ctx context.Context) (*edge.Gateway, error) {
	return edge.NewGateways(ctx).OfNetwork(ctx, rest.ClientOf(w.Open().VCD), w.network)
}

func (w *world) check() []finding.Finding {
	GinkgoHelper()
	before := w.GatewayObjects()
	findings := gatewaycheck.Run(w.Ctx, gatewaycheck.Needs{FindGateway: w.gateway, Owner: w.Open().Owner(), Settings: w.settings, Spec: &w.spec, FirewallSetting: "theOptIn"})
	Expect(w.GatewayObjects()).To(Equal(before))
	Expect(findings).To(HaveEach(Or(HaveField("Result", finding.Pass), HaveField("Advice", Not(BeEmpty())))))
	return findings
}

func (w *world) ensure() error {
	gateway, err := w.gateway(w.Ctx)
	if err == nil {
		_, err = loadbalancer.New(gateway, w.Open().Owner(), w.settings).Ensure(w.Ctx, w.spec)
	}
	return err
}

// expectAgreement makes the load balancer, which must work if, and only if, no check has failed.
func (w *world) expectAgreement(findings []finding.Finding) {
	GinkgoHelper()
	if slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Result == finding.Fail }) {
		Expect(w.ensure()).NotTo(Succeed(), "the findings are %v", findings)
	} else {
		Expect(w.ensure()).To(Succeed(), "the findings are %v", findings)
	}
}

func restrict(w *world) {
	w.spec.SourceRanges = []netip.Prefix{netip.MustParsePrefix("198.51.100.0/24")}
}

func request(address string) func(*world) {
	return func(w *world) { w.spec.Address = netip.MustParseAddr(address) }
}

var (
	usual      = vcdsim.Switches{}
	ipSpaces   = vcdsim.Switches{Gateway: vcdsim.GatewaySwitches{IPSpaces: true}}
	wholeLists = vcdsim.Switches{APIVersion: "37.2"}
)

var _ = Describe("The checks of a gateway", func() {
	It("all pass for a sound one, and again for a load balancer that has taken its last address and its last slot", func() {
		runOn(usual, func(w *world) {
			w.LimitAddresses(1)
			w.LimitEngineGroup(1)
			checks := []string{"gateway", "load balancer", "engine group", "public address", "firewall", "gateway rights"}
			for range 2 {
				findings := w.check()
				Expect(findings).To(HaveLen(len(checks)))
				for i, check := range checks {
					Expect(findings[i]).To(And(HaveField("Check", check), HaveField("Result", finding.Pass)))
				}
				Expect(w.ensure()).To(Succeed())
			}
		})
	})

	DescribeTable("agree with the making of a load balancer, and find", func(switches vcdsim.Switches, prepare func(*world), check string, result finding.Result, words string) {
		runOn(switches, func(w *world) {
			prepare(w)
			findings := w.check()
			Expect(findings).To(ContainElement(And(HaveField("Check", check), HaveField("Result", result), HaveField("Message", ContainSubstring(words)))))
			w.expectAgreement(findings)
		})
	},
		Entry("a network without a gateway", usual, func(w *world) {
			w.network = "island"
			w.AddNetwork(vcdsim.NetworkConfig{Name: w.network, Isolated: true})
		}, "gateway", finding.Fail, "not connected to an edge gateway"),
		Entry("no load balancing", usual, func(w *world) { w.SetLoadBalancing(false) }, "load balancer", finding.Fail, "not enabled"),
		Entry("UDP without PREMIUM", usual, func(w *world) { w.spec.Ports[0].Protocol = loadbalancer.UDP }, "load balancer", finding.Warn, "STANDARD"),
		Entry("room for one port of two", usual, func(w *world) {
			w.LimitEngineGroup(1)
			w.spec.Ports = append(w.spec.Ports, loadbalancer.Port{Protocol: loadbalancer.TCP, Port: 22, MemberPort: 22})
		}, "engine group", finding.Fail, "room for 2 more"),
		Entry("a dedicated engine group", vcdsim.Switches{Gateway: vcdsim.GatewaySwitches{DedicatedEngineGroup: true}}, func(*world) {}, "engine group", finding.Pass, "no limit"),
		Entry("an unknown engine group", usual, func(w *world) { w.settings.ServiceEngineGroup = "gold" }, "engine group", finding.Fail, vcdsim.EngineGroup),
		Entry("no free address", usual, func(w *world) { w.LimitAddresses(0) }, "public address", finding.Fail, "no address is free"),
		Entry("no quota in the IP Space", ipSpaces, func(w *world) { w.LimitAddresses(0) }, "public address", finding.Fail, "no address is free"),
		Entry("an unknown IP Space", ipSpaces, func(w *world) { w.settings.IPSpace = "other" }, "public address", finding.Fail, "other"),
		Entry("a requested address that is free", ipSpaces, request("203.0.113.40"), "public address", finding.Pass, "203.0.113.40"),
		Entry("a requested address without quota", ipSpaces, func(w *world) {
			request("203.0.113.40")(w)
			w.LimitAddresses(0)
		}, "public address", finding.Fail, "quota"),
		Entry("a requested address that is not the gateway's", usual, request("192.0.2.1"), "public address", finding.Fail, "not among"),
		Entry("a requested address that is taken", usual, func(w *world) {
			request("203.0.113.40")(w)
			drivertest.Must(w.AddLoadBalancer(vcdsim.LoadBalancer{Name: "stranger", Address: "203.0.113.40", Port: 6443}))
		}, "public address", finding.Fail, "already"),
		Entry("an internal address, which needs no external one", usual, func(w *world) {
			w.spec.Internal = true
			w.LimitAddresses(0)
		}, "public address", finding.Pass, "192.168.8."),
		Entry("a firewall that it may not open", wholeLists, func(*world) {}, "firewall", finding.Warn, "theOptIn"),
		Entry("source ranges that it may not enforce", wholeLists, restrict, "firewall", finding.Fail, "198.51.100.0/24"),
		Entry("source ranges for an internal address", usual, func(w *world) {
			restrict(w)
			w.spec.Internal = true
		}, "firewall", finding.Fail, "internal address"),
		Entry("source ranges with the opt-in", wholeLists, func(w *world) {
			restrict(w)
			w.settings.ReplaceFirewallList = true
		}, "firewall", finding.Pass, ""),
	)

	for _, right := range []vcdsim.Right{
		vcdsim.RightViewGateway, vcdsim.RightViewLoadBalancer, vcdsim.RightLoadBalancer, vcdsim.RightViewNAT, vcdsim.RightNAT,
		vcdsim.RightViewFirewall, vcdsim.RightFirewall, vcdsim.RightViewIPSpaces, vcdsim.RightAllocate, vcdsim.RightManageIPSpaces,
	} {
		DescribeTable("agree with the making of a load balancer without the right "+string(right), func(prepare func(*world)) {
			runOn(ipSpaces, func(w *world) {
				prepare(w)
				w.Revoke(right)
				w.expectAgreement(w.check())
			})
		},
			Entry("if it is open to all", func(*world) {}),
			Entry("if it has source ranges", restrict),
		)
	}
})
