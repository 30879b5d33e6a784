package loadbalancer_test

import (
	"net/netip"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	lb "github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/edgetest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("A load balancer of VMware's", func() {
	for _, model := range models {
		for name, layout := range map[string]vcdsim.VMwareLayout{"one arm": vcdsim.OneArm, "a shared arm": vcdsim.SharedOneArm, "a shared address": vcdsim.SharedAddress} {
			it("is taken over without a gap, and opened to nobody new, with "+name+" and "+model.Name, model.Switches, func(w *world) {
				edgetest.Must(w.VCD.AddFirewallRule(vcdsim.FirewallRule{Name: "office", Sources: []string{office}}))
				spec := service("a")
				spec.Ports[0].Profile = lb.ProfileHTTP // VMware's controller gives such a pool no monitor.
				spec = w.inherit(spec, layout)
				Expect(w.m().Get(w.Ctx, spec)).To(HaveField("Address", spec.Predecessor.Address))
				gap := w.watch(func(t vcdsim.Traffic) error { return faults(t, spec, spec.Predecessor.Address) })

				Expect(w.ensure(spec)).To(And(HaveField("Address", spec.Predecessor.Address), HaveField("TakenOver", true)))
				Expect(gap()).To(Succeed())
				Expect(reachable(w.VCD.Traffic(), stranger)).To(BeFalse())
				Expect(w.VCD.LoadBalancers()).To(HaveEach(And(HaveField("Name", HavePrefix("ingress-vs-")), HaveField("Pool.Monitors", ConsistOf("TCP")))))
				Expect(w.ensure(spec)).To(And(HaveField("Changes", 0), HaveField("TakenOver", false)))

				w.remove(lb.Spec{Purpose: spec.Purpose})
				Expect(w.VCD.GatewayObjects()).To(HaveEach(HaveField("Name", HavePrefix("office"))))
			})

			it("is deleted before it was taken over, with "+name+" and "+model.Name, model.Switches, func(w *world) {
				w.remove(w.inherit(service("a"), layout))
				w.expectNothing()
			})
		}
	}

	open := gateway(vcdsim.GatewaySwitches{IPSpaces: true, FirewallAllowsByDefault: true})

	it("loses a stale port and a leaked allocation, and regains its DNAT rule", open, func(w *world) {
		spec := service("a")
		spec.Ports = append(spec.Ports, lb.Port{Name: "stale", Protocol: lb.TCP, Port: 81, MemberPort: 30081})
		spec = w.inherit(spec, vcdsim.OneArm)
		spec.Ports = spec.Ports[:2]
		edgetest.Must(w.VCD.AddAllocation("", spec.Predecessor.Allocation))
		Expect(w.VCD.RemoveGatewayObject(w.VCD.NATRules()[0].ID)).To(Succeed())
		w.ensure(spec)
		Expect(w.VCD.Pools()).To(HaveLen(2))
		Expect(w.VCD.Addresses()).To(ConsistOf(spec.Predecessor.Address.String()))
	})

	it("is left alone for a Service of the same name elsewhere, and refused if the address differs", open, func(w *world) {
		w.inherit(service("a"), vcdsim.OneArm)
		before, other := w.VCD.GatewayObjects(), service("b")
		other.Ports[0].MemberPort, other.Ports[1].MemberPort = 31080, 31443
		other.Predecessor = lb.OfService(clusterID, "staging", "web", ip("203.0.113.77"))
		Expect(w.try(other)).To(beProblem(lb.ReasonTakeOverRefused, "203.0.113.77"))
		other.Predecessor.Address = netip.Addr{}
		Expect(w.ensure(other).TakenOver).To(BeFalse())
		w.remove(other)
		Expect(w.VCD.GatewayObjects()).To(Equal(before))
	})

	it("is taken over for a Service that has lost its status, and keeps its port (cluster-api-provider-cloud-director#211, #583)", open, func(w *world) {
		spec := service("a")
		spec.Ports = spec.Ports[:1]
		spec = w.inherit(spec, vcdsim.SharedAddress)
		address := spec.Predecessor.Address
		spec.Predecessor.Address = netip.Addr{}
		for range 2 {
			Expect(w.ensure(spec).Address).To(Equal(address))
			Expect(w.VCD.Pools()).To(HaveLen(1))
			w.Restart()
		}
	})
})
