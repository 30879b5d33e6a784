package loadbalancer_test

import (
	"net/netip"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	lb "github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/edgetest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

func internal(spec lb.Spec) lb.Spec {
	spec.Internal = true
	return spec
}

var _ = Describe("While NSX fails to realize the firewall, a load balancer", func() {
	warned := HaveField("Warnings", ConsistOf(HaveField("Reason", lb.ReasonNotRealized)))

	for name, switches := range map[string]vcdsim.Switches{"single rules": {}, "the whole list": {APIVersion: "37.2"}} {
		it("stays open to its source ranges, but is shut if they change, with "+name, switches, func(w *world) {
			w.settings.ReplaceFirewallList = true
			spec := restrict(service("a"))
			address := w.ensure(spec).Address
			w.VCD.SetFirewallFailed(true)
			settle()
			Expect(w.ensure(spec)).To(warned)

			more := spec
			more.Ports = []lb.Port{spec.Ports[0], spec.Ports[1], {Name: "admin", Protocol: lb.TCP, Port: 8080, MemberPort: 31080}}
			Expect(w.try(more)).To(beProblem(lb.ReasonNotExposed, "NSX has failed"))
			Expect(w.VCD.LoadBalancers()).To(HaveLen(2))
			Expect(faults(w.VCD.Traffic(), spec, address)).To(Succeed())

			spec.SourceRanges = []netip.Prefix{netip.MustParsePrefix(office + "/32")}
			for range 2 {
				Expect(w.try(spec)).To(beProblem(lb.ReasonNotExposed, "NSX has failed"))
				Expect(reachable(w.VCD.Traffic(), office)).To(BeFalse())
			}
			w.VCD.SetFirewallFailed(false)
			settle()
			Expect(w.ensure(spec).Warnings).To(BeEmpty())
		})
	}

	it("is made only if it has no source ranges", ownRanges, func(w *world) {
		w.VCD.SetFirewallFailed(true)
		for range 2 {
			Expect(w.try(restrict(service("b")))).To(beProblem(lb.ReasonNotExposed, "NSX has failed"))
		}
		Expect(w.VCD.LoadBalancers()).To(BeEmpty())
		Expect(w.ensure(service("a"))).To(warned)
	})
})

var _ = Describe("An internal load balancer", func() {
	it("is refused an address of an IP Space, allocated or not", ipSpaces, func(w *world) {
		allocated := edgetest.Must(w.VCD.AddAllocation("203.0.113.50", "")).Address
		for _, address := range []string{allocated, "203.0.113.51"} {
			spec := internal(service("a"))
			spec.Address = ip(address)
			Expect(w.try(spec)).To(beProblem(lb.ReasonInvalid, "is an external one"))
		}
		Expect(w.VCD.Pools()).To(BeEmpty())
	})

	for _, model := range models {
		it("takes no external address from its range, with "+model.Name, model.Switches, func(w *world) {
			w.settings.InternalRange = lb.Range{First: ip("203.0.113.50"), Last: ip("203.0.113.52")}
			Expect(w.try(internal(service("a")))).To(beProblem(lb.ReasonNoAddress, "internal range"))
		})

		it("that cannot be had shuts the public one, but not one that is internal already, with "+model.Name, model.Switches, func(w *world) {
			spec := service("a")
			spec.Address = w.ensure(spec).Address
			Expect(w.try(internal(spec))).To(beProblem(lb.ReasonInvalid, "it is shut"))
			Expect(reachable(w.VCD.Traffic(), stranger)).To(BeFalse())

			spec = internal(service("a"))
			address := w.ensure(spec).Address
			spec.Ports[0].Protocol = "SCTP"
			Expect(w.try(spec)).To(beProblem(lb.ReasonInvalid, "only TCP"))
			Expect(faults(w.VCD.Traffic(), internal(service("a")), address)).To(Succeed())
		})
	}

	it("begins its choice elsewhere than another cluster's, and passes over what a neighbour has just taken", ownRanges, func(w *world) {
		spec, twin := internal(service("a")), lb.New(w.Gateway, edgetest.Twin, w.settings)
		first := w.ensure(spec).Address
		w.remove(spec)
		Expect(twin.Ensure(w.Ctx, spec)).NotTo(HaveField("Address", first))
		Expect(twin.Delete(w.Ctx, spec)).To(Succeed())

		edgetest.Must(w.m().List(w.Ctx))
		edgetest.Must(w.VCD.AddLoadBalancer(vcdsim.LoadBalancer{Name: neighbour, Address: first.String(), Port: 22}))
		Expect(w.ensure(spec)).To(And(HaveField("Address", Not(Equal(first))), HaveField("Changes", 4)))
	})
})

var _ = Describe("On a shared gateway, a load balancer", func() {
	for name, spec := range map[string]func() lb.Spec{
		"external": func() lb.Spec { return service("a") },
		"internal": func() lb.Spec { return internal(service("a")) },
	} {
		it("checks after a restart an "+name+" address that nobody has been told of, and keeps one that is known", ownRanges, func(w *world) {
			spec := spec()
			picked := w.ensure(spec).Address
			edgetest.Must(w.VCD.AddLoadBalancer(vcdsim.LoadBalancer{Name: neighbour, Address: picked.String(), Port: 22}))
			w.Restart()
			known := spec
			known.FormerAddress = picked
			Expect(w.ensure(known).Address).To(Equal(picked))
			Expect(w.ensure(spec).Address).NotTo(Equal(picked))
		})
	}

	it("is not that of an endpoint of the same name in another namespace", ownRanges, func(w *world) {
		spec, workers := restrict(service("")), edgetest.Cluster
		spec.Purpose, spec.Members.AllNodes, workers.Namespace = owner.Purpose{Use: owner.UseEndpoint, Key: "api"}, false, "workers"
		address := w.ensure(spec).Address
		other, objects := lb.New(w.Gateway, workers, w.settings), w.VCD.GatewayObjects()
		Expect(other.List(w.Ctx)).To(BeEmpty())
		Expect(other.Ensure(w.Ctx, spec)).NotTo(HaveField("Address", address))
		Expect(other.Delete(w.Ctx, spec)).To(Succeed())
		Expect(w.VCD.GatewayObjects()).To(Equal(objects))
	})

	it("undoes a change that the pool's summary hides, once what it has read is half an hour old", ownRanges, func(w *world) {
		spec := service("a")
		w.ensure(spec)
		w.ensure(spec)
		Expect(w.Gateway.UpdatePool(w.Ctx, w.VCD.Pools()[0].ID, func(pool *edge.Pool) { pool.DefaultPort = 22 })).To(Succeed())
		time.Sleep(31 * time.Minute)
		Expect(w.ensure(spec).Changes).To(Equal(1))
	})
})

var _ = Describe("A second DNAT rule and port profile of one port", func() {
	// double leaves the first rule with the later profile, so that the lists' order does not pair them.
	double := func(w *world) lb.Spec {
		w.settings.AlwaysDNAT = true
		spec := service("a")
		spec.Ports = spec.Ports[:1]
		spec.FormerAddress = w.ensure(spec).Address
		rule, first := edgetest.Must(w.Gateway.NATRules(w.Ctx, 0))[0], edgetest.Must(w.Gateway.PortProfiles(w.Ctx, 0))[0]
		second := edgetest.Must(w.Gateway.CreatePortProfile(w.Ctx, edge.PortProfile{Meta: edge.Meta{Name: "the second", Description: first.Description}, Ports: first.Ports}))
		Expect(w.Gateway.UpdateNATRule(w.Ctx, rule.ID, func(rule *edge.NATRule) { rule.PortProfile = new(second.Ref()) })).To(Succeed())
		rule.Meta = edge.Meta{Name: "second", Description: rule.Description}
		edgetest.Must(w.Gateway.CreateNATRule(w.Ctx, rule))
		return spec
	}

	it("are removed by Ensure", ownRanges, func(w *world) {
		w.ensure(double(w))
		Expect(w.VCD.NATRules()).To(HaveLen(1))
		Expect(w.objects("port profile")).To(HaveLen(1))
		Expect(w.Sent("DELETE .*/applicationPortProfiles/")).To(Equal(1), "VCD would refuse to delete the one in use")
	})

	it("are removed by Delete", ownRanges, func(w *world) {
		w.remove(double(w))
		w.expectNothing()
	})
})

var _ = Describe("A pool whose members are all replaced", func() {
	for name, change := range map[string]func(*world, lb.Spec){
		"Ensure": func(w *world, spec lb.Spec) { w.ensure(spec) },
		"SetMembers": func(w *world, spec lb.Spec) {
			Expect(w.m().SetMembers(w.Ctx, spec.Purpose, spec.Members)).To(Succeed())
		},
	} {
		It("keeps the old ones until the new ones can be up, in "+name, func() {
			inWorld(vcdsim.Config{Speed: 100}, func(w *world) {
				spec := service("a")
				spec.Ports, spec.Members = spec.Ports[:1], lb.Members{Addresses: nodes[:1]}
				w.ensure(spec)
				var together, alone time.Time
				w.VCD.OnGatewayChange(func(now vcdsim.Traffic) {
					if members := now.LoadBalancers[0].Members; together.IsZero() && len(members) == 2 {
						together = time.Now()
					} else if alone.IsZero() && slices.Equal(members, []string{nodes[1].String()}) {
						alone = time.Now()
					}
				})
				spec.Members.Addresses = nodes[1:]
				change(w, spec)
				Expect(together).NotTo(BeZero())
				Expect(alone.Sub(together)).To(BeNumerically(">=", 5*time.Second))
			})
		})
	}
})
