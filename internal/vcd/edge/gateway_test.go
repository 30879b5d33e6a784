package edge_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/edgetest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

type (
	world    = edgetest.World
	switches = vcdsim.GatewaySwitches
)

const fresh = readcache.Fresh

func it(text string, s switches, body func(w *world)) bool {
	return It(text, Offset(1), func() { edgetest.Run(vcdsim.Config{Switches: vcdsim.Switches{Gateway: s}}, body) })
}

func must[T any](result T, err error) T {
	GinkgoHelper()
	return edgetest.Must(result, err)
}

func named(name string) edge.Meta { return edge.Meta{Name: name, Description: "mark of " + name} }

func pool(name string) edge.Pool {
	return edge.Pool{Meta: named(name), Enabled: true, Members: []edge.Member{{Address: "10.20.0.5", Port: 30080, Enabled: true}}}
}

func snat(name string) edge.NATRule {
	return edge.NATRule{Meta: named(name), Enabled: true, Type: edge.SNAT, External: "203.0.113.9", Internal: "10.20.0.0/16"}
}

var _ = Describe("Finding a gateway", func() {
	for grouped, ownerName := range map[bool]string{false: vcdsim.VDC, true: vcdsim.VDCGroup} {
		it(fmt.Sprintf("works by name, URN and network, with a VDC group: %t (vmware/cloud-provider-for-cloud-director#368 and #378)", grouped), switches{OwnedByGroup: grouped}, func(w *world) {
			Expect(w.VCD.AddGateway("other")).To(Succeed())
			Expect(must(w.Gateways.ByName(w.Ctx, w.Client, w.Gateway.ID)).Name).To(Equal(vcdsim.Gateway))
			Expect(must(w.Gateways.ByName(w.Ctx, w.Client, " OTHER")).Name).To(Equal("other"))
			Expect(must(w.Gateways.OfNetwork(w.Ctx, w.Client, vcdsim.Network)).ID).To(Equal(w.Gateway.ID))
			Expect(w.Gateway.Owner.Name).To(Equal(ownerName))
			Expect(fmt.Sprint(w.Gateway.Ranges)).To(Equal("[203.0.113.2-203.0.113.99]"))
		})
	}

	it("takes the null subnets of one that uses IP Spaces", switches{IPSpaces: true}, func(w *world) {
		Expect(w.Gateway.Description).To(And(HaveField("UsesIPSpaces", true), HaveField("Ranges", BeEmpty())))
	})

	it("lists the choices for a wrong name", switches{}, func(w *world) {
		Expect(w.Gateways.ByName(w.Ctx, w.Client, "edge")).Error().To(edgetest.FailWith(rest.ErrInvalid, vcdsim.Gateway))
		Expect(w.Gateways.OfNetwork(w.Ctx, w.Client, "node")).Error().To(edgetest.FailWith(rest.ErrInvalid, `"`+vcdsim.Network+`"`))
	})
})

var _ = Describe("Reading a gateway", func() {
	it("is shared by all callers, and outdated by our own changes", switches{}, func(w *world) {
		edgetest.Together(20, func(int) {
			g := must(w.Gateways.ByName(w.Ctx, w.Client, vcdsim.Gateway))
			Expect(g.Pools(w.Ctx, time.Hour)).To(BeEmpty())
		})
		Expect(w.Sent(".")).To(Equal(1))

		made := must(w.Gateway.CreatePool(w.Ctx, pool("a")))
		Expect(w.Gateway.Pool(w.Ctx, made.ID, time.Hour)).To(HaveField("Enabled", true))
		Expect(w.Gateway.UpdatePool(w.Ctx, made.ID, func(p *edge.Pool) { p.Enabled = false })).To(Succeed())
		Expect(w.Gateway.Pool(w.Ctx, made.ID, time.Hour)).To(HaveField("Enabled", false))
		Expect(w.Gateway.DeletePool(w.Ctx, made.ID)).To(Succeed())
		Expect(w.Gateway.Pools(w.Ctx, time.Hour)).To(BeEmpty())
	})

	it("follows the cursor through all NAT rules", switches{}, func(w *world) {
		for i := range 130 {
			must(w.VCD.AddNATRule(vcdsim.NATRule{Name: fmt.Sprint("r", i), Type: "SNAT", ExternalAddress: "203.0.113.9", InternalAddress: fmt.Sprint("10.20.1.", i)}))
		}
		Expect(w.Gateway.NATRules(w.Ctx, fresh)).To(HaveLen(130))
	})

	it("takes no other reply for an empty list", switches{}, func(w *world) {
		w.Fault(vcdsim.Fault{Path: "rules|Summaries|loadBalancer$", Effect: vcdsim.Refuse, Status: 200, Body: `{"maintenance": true}`})
		Expect(w.Gateway.NATRules(w.Ctx, fresh)).Error().To(MatchError(rest.ErrUnavailable))
		Expect(w.Gateway.Firewall(w.Ctx, fresh)).Error().To(MatchError(rest.ErrUnavailable))
		Expect(w.Gateway.Pools(w.Ctx, fresh)).Error().To(MatchError(rest.ErrUnavailable))
		Expect(w.Gateway.LoadBalancer(w.Ctx, fresh)).Error().To(MatchError(rest.ErrUnavailable))
	})

	it("finds room in a dedicated engine group, and none in a full one", switches{DedicatedEngineGroup: true}, func(w *world) {
		Expect(must(w.Gateway.EngineGroups(w.Ctx, fresh))[0].HasRoom(1000)).To(BeTrue())
		w.VCD.LimitEngineGroup(2)
		must(w.VCD.AddLoadBalancer(vcdsim.LoadBalancer{Name: "theirs", Address: "203.0.113.9", Port: 80}))
		group := must(w.Gateway.EngineGroups(w.Ctx, fresh))[0]
		Expect([]bool{group.HasRoom(1), group.HasRoom(2)}).To(Equal([]bool{true, false}))
	})

	it("shows the load balancer's state and the certificates", switches{}, func(w *world) {
		Expect(w.Gateway.LoadBalancer(w.Ctx, fresh)).To(Equal(edge.LoadBalancer{Enabled: true, FeatureSet: "STANDARD", EngineNetwork: "192.168.255.1/25"}))
		id := must(w.VCD.AddCertificate("shop.example"))
		Expect(w.Gateway.Certificate(w.Ctx, "shop.example", fresh)).To(HaveField("ID", id))
		Expect(w.Gateway.Certificate(w.Ctx, "shop", fresh)).Error().To(edgetest.FailWith(rest.ErrInvalid, "shop.example"))
	})

	It("knows the type of a NAT rule that has only the deprecated field", func() {
		var rule edge.NATRule
		Expect(json.Unmarshal([]byte(`{"name":"r","ruleType":"DNAT"}`), &rule)).To(Succeed())
		Expect(rule).To(Equal(edge.NATRule{Meta: edge.Meta{Name: "r"}, Type: edge.DNAT}))
	})
})

var _ = DescribeTable("A range of addresses",
	func(text, want string) {
		r, ok := edge.ParseRange(text)
		Expect(ok).To(Equal(want != ""))
		if ok {
			Expect(r.String()).To(Equal(want))
		}
	},
	Entry(nil, "10.0.0.1", "10.0.0.1"),
	Entry(nil, "10.0.0.77/27", "10.0.0.64-10.0.0.95"),
	Entry(nil, "10.0.0.1 - 10.0.1.0", "10.0.0.1-10.0.1.0"),
	Entry(nil, "10.0.0.2-10.0.0.1", ""),
	Entry(nil, "10.0.0.1-::1", ""),
	Entry(nil, "any", ""),
)

var _ = it("A claim keeps others off an address until it ends", switches{}, func(w *world) {
	a, b := netip.MustParseAddr("192.168.8.2"), netip.MustParseAddr("192.168.8.3")
	claim := func(holder string, candidates ...netip.Addr) netip.Addr {
		address, _ := w.Gateway.Claim(holder, candidates)
		return address
	}
	Expect(claim("one", b)).To(Equal(b))
	Expect(claim("one", a, b)).To(Equal(b))
	Expect(claim("two", b, a)).To(Equal(a))
	Expect(claim("three", a, b)).To(BeZero())
	w.Gateway.Unclaim("two")
	Expect(claim("three", b, a)).To(Equal(a))
	time.Sleep(2 * time.Hour)
	Expect(claim("four", b)).To(Equal(b))
})
