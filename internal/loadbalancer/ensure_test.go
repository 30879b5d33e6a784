package loadbalancer_test

import (
	"fmt"
	"net/netip"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	lb "github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/edgetest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/faultmatrix"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

var _ = Describe("A load balancer", func() {
	for _, vcd := range append(vcdsim.GatewayVariants(), vcdsim.Variant{Name: "the likeliest VCD"}) {
		it("lives its life with "+vcd.Name, vcd.Switches, func(w *world) {
			w.settings.ReplaceFirewallList = true
			w.VCD.SetPremium(true)
			spec := service("a")
			spec.Ports = append(spec.Ports, lb.Port{Name: "quic", Protocol: lb.UDP, Port: 443, MemberPort: 30443})
			address := w.ensure(spec).Address

			settle()
			w.Strike(faultmatrix.Strike{})
			Expect(w.ensure(spec)).To(And(HaveField("Changes", 0), HaveField("Warnings", BeEmpty()), HaveField("Ports", HaveLen(3))))
			Expect(w.Writes()).To(BeZero())

			spec.SourceRanges = offices
			Expect(w.ensure(spec).Address).To(Equal(address))
			leak := w.watch(strangerStaysOut)
			spec.Ports[0].Port, spec.Ports[0].MemberPort, spec.Members.Addresses = 8080, 31080, nodes[:1]
			Expect(w.ensure(spec).Address).To(Equal(address))
			if vcd.Switches.APIVersion != "37.1" {
				spec.Address = ip("203.0.113.98")
				Expect(w.ensure(spec).Address).To(Equal(spec.Address))
				Expect(w.VCD.Addresses()).To(ConsistOf("203.0.113.98"))
			}
			w.remove(spec)
			Expect(leak()).To(Succeed())
			w.expectNothing()
		})
	}

	it("is made by the fewest changes, and at rest reads no single pool", ownRanges, func(w *world) {
		Expect(w.ensure(service("a")).Changes).To(Equal(4))
		Expect(w.VCD.GatewayChanges()).To(Equal(6), "the node set, two pools, two virtual services and a firewall rule")
		Expect(w.VCD.Pools()).To(HaveEach(And(HaveField("Monitors", ConsistOf("TCP")), HaveField("GracefulTimeout", 1), HaveField("IPSet", HavePrefix("dev-nodes-")))))
		w.ensure(service("a"))
		time.Sleep(10 * time.Minute)
		w.Strike(faultmatrix.Strike{})
		w.ensure(service("a"))
		Expect(w.Sent("/loadBalancer/pools/")).To(BeZero())
	})

	for _, model := range models {
		it("keeps the gateway busy for twenty Services of one name, with "+model.Name+" (cloud-provider-for-cloud-director#213)", model.Switches, func(w *world) {
			w.m()
			began := time.Now()
			edgetest.Together(20, func(i int) { w.ensure(service(fmt.Sprint(i))) })
			AddReportEntry("twenty Services", fmt.Sprint(time.Since(began), " for ", w.VCD.GatewayChanges(), " changes"), ReportEntryVisibilityFailureOrVerbose)
			Expect(w.VCD.GatewayChanges()).To(Equal(101))
			Expect(w.VCD.Addresses()).To(HaveLen(20))
			w.remove(service("0"))
			Expect(w.ensure(service("1")).Changes).To(BeZero())
			Expect(w.m().List(w.Ctx)).To(HaveLen(19))
		})

		it("moves to a requested address, inside and out again, with "+model.Name, model.Switches, func(w *world) {
			spec := service("a")
			w.ensure(spec)
			spec.Address = ip("203.0.113.98")
			w.ensure(spec)
			Expect(w.VCD.Addresses()).To(ConsistOf("203.0.113.98"))
			spec.Address, spec.Internal = netip.Addr{}, true
			Expect(w.ensure(spec).Address.String()).To(HavePrefix("192.168.8."))
			Expect(w.VCD.Addresses()).To(BeEmpty())
			Expect(w.VCD.FirewallRules()).To(BeEmpty())
			spec.Internal = false
			w.ensure(spec)
			Expect(w.VCD.Addresses()).To(HaveLen(1))
		})

		it("is repaired, and deleted, whichever part was removed by hand, with "+model.Name+" (cloud-provider-for-cloud-director#109, #43)", model.Switches, func(w *world) {
			w.settings.AlwaysDNAT = true
			for _, kind := range []string{"virtual service", "pool", "NAT rule", "port profile", "IP set", "firewall rule"} {
				spec := service("a")
				spec.Ports = spec.Ports[:1]
				spec.FormerAddress = w.ensure(spec).Address
				Expect(w.VCD.RemoveGatewayObject(w.objects(kind)[0].ID)).To(Succeed())
				settle()
				Expect(w.ensure(spec).Address).To(Equal(spec.FormerAddress), kind)
				Expect(w.VCD.RemoveGatewayObject(w.objects(kind)[0].ID)).To(Succeed())
				w.remove(lb.Spec{Purpose: spec.Purpose})
				w.expectNothing()
				Expect(w.m().Get(w.Ctx, lb.Spec{Purpose: spec.Purpose})).To(BeNil())
			}
		})
	}

	it("follows renamed, changed and removed ports in place (cloud-provider-for-cloud-director#336, #49)", ownRanges, func(w *world) {
		spec := service("a")
		w.ensure(spec)
		first := w.VCD.LoadBalancers()[0].ID
		spec.Ports[0].Port, spec.Ports[0].MemberPort = 81, 30081
		Expect(w.ensure(spec).Changes).To(Equal(2))
		spec.Ports[0].Name = "web"
		Expect(w.ensure(spec).Changes).To(BeZero())
		spec.Ports = spec.Ports[:1]
		Expect(w.ensure(spec).Changes).To(Equal(2))
		Expect(w.VCD.LoadBalancers()).To(ConsistOf(HaveField("ID", first)))
	})

	it("keeps what a person has set in a pool, even a timeout of zero (cloud-provider-for-cloud-director#281)", ownRanges, func(w *world) {
		spec := service("a")
		spec.Members.AllNodes = false
		w.ensure(spec)
		id := w.VCD.Pools()[0].ID
		Expect(w.Gateway.UpdatePool(w.Ctx, id, func(pool *edge.Pool) {
			pool.Algorithm, pool.GracefulTimeout, pool.HealthMonitors, pool.Members[0].Ratio = "LEAST_CONNECTIONS", 0, []edge.HealthMonitor{{Type: "HTTP"}}, 3
		})).To(Succeed())
		spec.Members.Addresses = nodes[:1]
		w.ensure(spec)
		Expect(w.VCD.Pools()[0]).To(And(HaveField("Algorithm", "LEAST_CONNECTIONS"), HaveField("GracefulTimeout", 0), HaveField("Monitors", ConsistOf("HTTP"))))
		Expect(w.Gateway.Pool(w.Ctx, id, 0)).To(HaveField("Members", ConsistOf(HaveField("Ratio", 3))))
	})

	it("ends TLS with a certificate of the library, and stops again", ownRanges, func(w *world) {
		edgetest.Must(w.VCD.AddCertificate("shop"))
		spec := service("a")
		spec.Ports[1].Profile, spec.Ports[1].Certificate, spec.Members.ClientAffinity = lb.ProfileHTTPS, "shop", true
		w.ensure(spec)
		Expect(w.VCD.LoadBalancers()[1]).To(And(HaveField("Profile", "HTTPS"), HaveField("Certificate.Alias", "shop"), HaveField("Pool.Persistence", "CLIENT_IP")))
		Expect(w.ensure(spec).Changes).To(BeZero())
		w.ensure(service("a"))
		Expect(w.VCD.LoadBalancers()[1]).To(And(HaveField("Profile", "L4"), HaveField("Certificate.Alias", ""), HaveField("Pool.Persistence", "")))
	})

	it("has NSX try again what it has failed to realize, and does not wait for health (cloud-provider-for-cloud-director#81)", ownRanges, func(w *world) {
		w.settings.AlwaysDNAT = true
		w.ensure(service("a"))
		for _, kind := range []string{"virtual service", "pool", "port profile", "IP set"} {
			Expect(w.VCD.SetStatus(w.objects(kind)[0].ID, "REALIZATION_FAILED")).To(Succeed())
		}
		Expect(w.VCD.SetHealth(w.VCD.LoadBalancers()[1].ID, "PENDING")).To(Succeed())
		settle()
		Expect(w.ensure(service("a"))).To(And(HaveField("Changes", 3), HaveField("Ports", ContainElement(HaveField("Health", "PENDING")))))
		Expect(w.VCD.LoadBalancers()).To(HaveEach(And(HaveField("Status", "REALIZED"), HaveField("Pool.Status", "REALIZED"))))
	})

	it("waits for somebody else's task (terraform-provider-cloudavenue#841)", ownRanges, func(w *world) {
		time.AfterFunc(2*time.Minute, w.VCD.HoldGateway(vcdsim.Gateway))
		w.ensure(service("a"))
	})

	it("gives way to a client that picks the same address at the same moment", ownRanges, func(w *world) {
		picked := w.ensure(service("a")).Address
		w.remove(service("a"))
		time.AfterFunc(3*time.Second, func() {
			_, _ = w.VCD.AddLoadBalancer(vcdsim.LoadBalancer{Name: neighbour, Address: picked.String(), Port: 22})
		})
		Expect(w.ensure(service("a")).Address).NotTo(Equal(picked))
	})

	it("keeps its address when the cluster gains its ID, and is not its twin's", ipSpaces, func(w *world) {
		nameless, heir := edgetest.Cluster, edgetest.Cluster
		nameless.Self.ID, nameless.Self.Anonymous, heir.Self.Inherited = "", true, []string{heir.String()}
		spec := service("a")
		before := edgetest.Must(lb.New(w.Gateway, nameless, w.settings).Ensure(w.Ctx, spec))
		Expect(lb.New(w.Gateway, heir, w.settings).Ensure(w.Ctx, spec)).To(HaveField("Address", before.Address))
		Expect(w.VCD.GatewayObjects()).To(HaveEach(HaveField("Description", ContainSubstring("id="+heir.Self.ID))))

		twin, objects := lb.New(w.Gateway, edgetest.Twin, w.settings), w.VCD.GatewayObjects()
		Expect(twin.List(w.Ctx)).To(BeEmpty())
		Expect(twin.Ensure(w.Ctx, service("a"))).NotTo(HaveField("Address", before.Address))
		Expect(twin.Delete(w.Ctx, service("a"))).To(Succeed())
		Expect(w.VCD.GatewayObjects()).To(Equal(objects))
	})

	DescribeTable("that cannot be had says why, and leaves nothing", func(reason lb.Reason, words string, prepare func(*world, *lb.Spec)) {
		inWorld(vcdsim.Config{Switches: ipSpaces}, func(w *world) {
			spec := service("a")
			prepare(w, &spec)
			before := w.VCD.GatewayObjects()
			Expect(w.try(spec)).To(beProblem(reason, words))
			Expect(w.VCD.GatewayObjects()).To(Equal(before))
		})
	},
		Entry(nil, lb.ReasonInvalid, "only TCP and UDP", func(_ *world, s *lb.Spec) { s.Ports[0].Protocol = "SCTP" }),
		Entry(nil, lb.ReasonInvalid, "listed twice", func(_ *world, s *lb.Spec) { s.Ports[1].Port = 80 }),
		Entry(nil, lb.ReasonUnsupported, "has no load balancer", func(w *world, _ *lb.Spec) { w.VCD.SetLoadBalancing(false) }),
		Entry(nil, lb.ReasonUnsupported, "nowhere", func(_ *world, s *lb.Spec) { s.ServiceEngineGroup = "nowhere" }),
		Entry("cloud-provider-for-cloud-director#52", lb.ReasonEngineGroupFull, "room for 2 more", func(w *world, _ *lb.Spec) { w.VCD.LimitEngineGroup(1) }),
		Entry(nil, lb.ReasonNoAddress, "quota", func(w *world, _ *lb.Spec) { w.VCD.LimitAddresses(0) }),
		Entry(nil, lb.ReasonNoAddress, "use another address", func(w *world, s *lb.Spec) { s.Address = w.ensure(service("b")).Address }),
		Entry(nil, lb.ReasonUnknownCertificate, "lost", func(_ *world, s *lb.Spec) { s.Ports[1].Profile, s.Ports[1].Certificate = lb.ProfileL4TLS, "lost" }),
		Entry(nil, lb.ReasonMissingRight, "View Load Balancer", func(w *world, _ *lb.Spec) { w.VCD.Revoke(vcdsim.RightViewLoadBalancer) }),
		Entry(nil, lb.ReasonNotExposed, "internal address", func(_ *world, s *lb.Spec) { s.Internal, s.SourceRanges = true, offices }),
	)

	it("does not blame the gateway's features for the refusal of a plain port", vcdsim.Switches{}, func(w *world) {
		Expect(w.VCD.AddFault(vcdsim.Fault{Method: "POST", Path: "virtualServices", Effect: vcdsim.Refuse, Status: 400, Message: "out of order"})).To(Succeed())
		Expect(w.try(service("a"))).To(And(MatchError(ContainSubstring("out of order")), Not(beProblem(lb.ReasonUnsupported, ""))))
	})

	it("names the feature set that UDP may need, and is deleted half-made (cloud-provider-for-cloud-director#164)", gateway(vcdsim.GatewaySwitches{StandardRefusesUDPAndTLS: true}), func(w *world) {
		spec := service("a")
		spec.Ports[1].Protocol = lb.UDP
		Expect(w.try(spec)).To(beProblem(lb.ReasonUnsupported, "PREMIUM"))
		Expect(w.m().Get(w.Ctx, spec)).NotTo(BeNil())
		w.remove(spec)
		w.expectNothing()
	})

	Describe("with source ranges", func() {
		open := vcdsim.Switches{APIVersion: "37.2", Gateway: vcdsim.GatewaySwitches{FirewallAllowsByDefault: true}}

		it("keeps its address and stays shut until a person adds the rules", open, func(w *world) {
			leak, spec := w.watch(strangerStaysOut), service("a")
			spec.SourceRanges = offices
			Expect(w.try(spec)).To(beProblem(lb.ReasonNotExposed, "ALLOW, direction IN, source 198.51.100.0/28"))
			Expect(w.VCD.Addresses()).To(HaveLen(1))
			address := w.VCD.Addresses()
			edgetest.Must(w.VCD.AddFirewallRule(vcdsim.FirewallRule{Name: "office", Sources: []string{"198.51.100.0/28"}, Destinations: address}))
			edgetest.Must(w.VCD.AddFirewallRule(vcdsim.FirewallRule{Name: "others", Action: "DROP", Destinations: address}))
			settle()
			Expect(w.ensure(spec).Address.String()).To(Equal(address[0]))
			Expect(leak()).To(Succeed())
		})

		it("is shut if it was open, and opens again without them", open, func(w *world) {
			spec := service("a")
			address := w.ensure(spec).Address
			spec.SourceRanges = offices
			Expect(w.try(spec)).To(beProblem(lb.ReasonNotExposed, "replacing the whole list"))
			Expect(reachable(w.VCD.Traffic(), stranger)).To(BeFalse())
			Expect(w.ensure(service("a")).Address).To(Equal(address))
		})

		it("stays open to them despite another mistake, until Close is given none", ownRanges, func(w *world) {
			spec := service("a")
			spec.SourceRanges = offices
			w.ensure(spec)
			spec.Ports[0].Protocol = "SCTP"
			Expect(w.try(spec)).To(HaveOccurred())
			Expect(reachable(w.VCD.Traffic(), office)).To(BeTrue())
			Expect(w.m().Close(w.Ctx, lb.Spec{Purpose: spec.Purpose})).To(BeTrue())
			Expect(reachable(w.VCD.Traffic(), office)).To(BeFalse())
		})
	})

	Describe("and its members", func() {
		it("lose a node by one change of the node set, which no slow caller undoes", ownRanges, func(w *world) {
			w.ensure(service("a"))
			w.ensure(service("b"))
			before := w.VCD.GatewayChanges()
			Expect(w.m().SetNodes(w.Ctx, nodes[1:])).To(Succeed())
			Expect(w.try(service("a"))).To(Succeed())
			Expect(w.VCD.GatewayChanges() - before).To(Equal(1))
			Expect(w.m().Targets(w.Ctx, owner.UseService)).To(Equal(nodes[1:]))
			Expect(w.m().SetNodes(w.Ctx, nil)).To(Succeed())
			Expect(w.VCD.Pools()).To(HaveEach(HaveField("Targets", BeEmpty())))
		})

		it("are listed by a user without rights to the firewall, and keep their monitors (cloud-provider-for-cloud-director#376)", gateway(vcdsim.GatewaySwitches{FirewallAllowsByDefault: true}), func(w *world) {
			w.VCD.Revoke(vcdsim.RightViewFirewall)
			w.VCD.Revoke(vcdsim.RightFirewall)
			Expect(w.ensure(service("a")).Warnings).To(ConsistOf(HaveField("Reason", lb.ReasonFirewallRuleNeeded)))
			Expect(w.m().SetNodes(w.Ctx, nodes[1:])).To(Succeed())
			Expect(w.VCD.LoadBalancers()).To(HaveEach(And(HaveField("Members", ConsistOf("10.0.0.12")), HaveField("Pool.Monitors", ConsistOf("TCP")))))
			w.remove(service("a"))
			w.expectNothing()
		})

		it("leave the node set, run out, and are too many", gateway(vcdsim.GatewaySwitches{PoolKeepsMembers: true}), func(w *world) {
			spec := service("a")
			w.ensure(spec)
			Expect(w.m().SetMembers(w.Ctx, spec.Purpose, lb.Members{Addresses: nodes[:1]})).To(Succeed())
			Expect(w.m().Members(w.Ctx, spec.Purpose)).To(Equal(nodes[:1]))
			Expect(w.VCD.IPSets()).To(BeEmpty())
			Expect(w.m().SetMembers(w.Ctx, spec.Purpose, lb.Members{})).To(Succeed())
			Expect(w.VCD.Pools()).To(HaveEach(HaveField("Targets", BeEmpty())))

			spec.Members = lb.Members{}
			for i := range 101 {
				spec.Members.Addresses = append(spec.Members.Addresses, ip(fmt.Sprint("10.0.1.", i+1)))
			}
			Expect(w.m().Ensure(w.Ctx, spec)).To(HaveField("Warnings", ConsistOf(HaveField("Reason", lb.ReasonTooManyMembers))))
			Expect(w.VCD.Pools()).To(HaveEach(HaveField("Targets", HaveLen(100))))
		})
	})
})
