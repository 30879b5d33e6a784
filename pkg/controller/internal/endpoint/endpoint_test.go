package endpoint_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

// life takes an endpoint from before its first Machine, through a roll and a scale to zero, to its removal.
func life(w *world) {
	w.AddClass("pool", `"endpoint": {"name": "api", "port": 443, "targetPort": 8443, "replaceFirewallRules": true}`)
	w.Wait(3 * settle)
	address := w.address("pool")
	Expect(address.Port()).To(BeEquivalentTo(443))
	Expect(w.VCD.LoadBalancers()).To(ConsistOf(And(HaveField("Port", 443), HaveField("Members", BeEmpty()))))
	Expect(w.class("pool").Finalizers).To(ConsistOf(api.FinalizerEndpoint))

	w.AddNodes("pool", "a", "b")
	w.Wait(settle)
	w.expectMembers(address, "a", "b")
	Expect(w.Metric("mcm_vcd_endpoint_members")).To(Equal(map[string]float64{"address=" + address.String() + ",endpoint=api": 2}))

	w.AddClass("next", `"endpoint": {"name": "API", "port": "443", "targetPort": 8443, "replaceFirewallRules": "yes"}`)
	w.AddNodes("next", "c")
	w.Wait(settle)
	w.expectMembers(address, "a", "b", "c")
	w.RemoveNodes("a", "b")
	looptest.Delete(w.Classes(), "pool")
	w.Wait(settle)
	Expect(w.class("pool")).To(BeNil())
	w.expectMembers(address, "c")

	w.RemoveNodes("c")
	w.Restart()
	w.Wait(time.Hour)
	Expect(w.address("next")).To(Equal(address))
	Expect(w.VCD.LoadBalancers()).To(ConsistOf(HaveField("Members", BeEmpty())))
	Expect(w.Events("EndpointReady")).To(ContainElement(looptest.Event("Normal EndpointReady MachineClass/next", address.String(), vcdsim.Gateway)))

	looptest.Delete(w.Classes(), "next")
	w.Wait(3 * settle)
	Expect(w.class("next")).To(BeNil(), "the Events are %q", w.Events())
	w.expectEmptyGateway()
	Expect(w.Metric("mcm_vcd_endpoint_members")).To(BeEmpty())
	Expect(w.Events("EndpointRemoved")).To(HaveLen(1))
}

var _ = Describe("An endpoint", func() {
	it("has its address before any Machine, keeps it through a roll and a scale to zero, and leaves nothing behind", life)

	for _, variant := range vcdsim.GatewayVariants() {
		It("does all that with "+variant.Name, Label("slow"), func() { runOn(variant.Switches, life) })
	}

	it("changes nothing at rest, or after a restart, and reads little", func(w *world) {
		address := w.addPool()
		Expect(w.changesDuring(func() {
			Expect(w.RequestsDuring(func() { w.Wait(time.Hour) })).To(BeNumerically("<=", 4*60))
			w.Restart()
			w.Wait(time.Hour)
		})).To(BeZero())
		w.expectMembers(address, "a", "b")
	})

	it("serves several ports of an ingress pool to its source ranges alone, and follows an edit", func(w *world) {
		const key = `"endpoint": {"name": "ingress", "port": 443, "targetPort": 30443, "address": "203.0.113.40", "sourceRanges": [%q],
			"additionalPorts": [{"port": 80, "targetPort": 30080}, {"port": 53, "protocol": "UDP"}]}`
		w.AddClass("pool", fmt.Sprintf(key, "198.51.100.0/28"))
		w.AddNodes("pool", "a")
		w.Wait(settle)
		Expect(w.address("pool").String()).To(Equal("203.0.113.40:443"))
		Expect(w.VCD.Trace(outside, "203.0.113.40", 443, "TCP").Targets).To(Equal(w.targets(30443, "a")))
		Expect(w.VCD.Trace(outside, "203.0.113.40", 80, "TCP").Targets).To(Equal(w.targets(30080, "a")))
		Expect(w.VCD.Trace(outside, "203.0.113.40", 53, "UDP").Targets).To(Equal(w.targets(53, "a")))
		Expect(w.trace("198.51.100.99", w.address("pool")).Targets).To(BeEmpty())

		w.SetClass("pool", fmt.Sprintf(key, "198.51.100.99"))
		w.Wait(settle)
		Expect(w.trace("198.51.100.99", w.address("pool")).Targets).To(Equal(w.targets(30443, "a")))
		Expect(w.trace(outside, w.address("pool")).Targets).To(BeEmpty())
	})

	it("takes no external address if it is internal", func(w *world) {
		w.AddClass("pool", `"endpoint": {"name": "api", "port": 6443, "internal": true, "internalRange": "172.30.0.10-172.30.0.20"}`)
		w.AddNodes("pool", "a")
		w.Wait(settle)
		Expect(netip.MustParsePrefix("172.30.0.0/27").Contains(w.address("pool").Addr())).To(BeTrue())
		Expect(w.trace(w.VM("a").NICs[0].IP, w.address("pool")).Targets).To(Equal(w.targets(6443, "a")))
		Expect(w.VCD.Addresses()).To(BeEmpty())
	})

	DescribeTable("does not stay public while its class cannot have the internal one that it may ask for", func(keys string) {
		runOn(vcdsim.Switches{}, func(w *world) {
			address := w.addPool()
			w.SetClass("pool", `"endpoint": {"name": "api", "port": 443, "targetPort": 8443, `+keys+`}`)
			w.Wait(settle)
			Expect(w.trace(outside, address).Targets).To(BeEmpty())
			Expect(w.Events()).To(warning("EndpointNotSet", "pool", "is shut"))

			w.SetClass("pool", apiServers)
			w.Wait(settle)
			w.expectMembers(address, "a", "b")
		})
	},
		Entry(nil, `"internal": "ture"`),
		Entry(nil, `"intenal": true`),
		Entry(nil, `"internal": true, "sourceRanges": ["10.0.0.0/8"]`),
	)

	it("is on the gateway of the primary network, and leads to the address there", func(w *world) {
		Expect(w.VCD.AddGateway("second")).To(Succeed())
		w.VCD.AddNetwork(vcdsim.NetworkConfig{Name: "front", Gateway: "second", PoolSize: 10})
		w.AddClass("pool", apiServers, `"additionalNetworks": [{"networkName": "front", "isPrimary": true}]`)
		w.AddNodes("pool", "a")
		w.Wait(settle)
		Expect(w.VCD.LoadBalancers()).To(ConsistOf(And(HaveField("Gateway", "second"), HaveField("Members", ConsistOf(w.VM("a").NICs[1].IP)))))
	})

	it("comes back at its address when somebody deletes it in VCD", func(w *world) {
		_, err := w.VCD.AddLoadBalancer(vcdsim.LoadBalancer{Name: "stranger", Address: "203.0.113.3", Port: 80})
		Expect(err).NotTo(HaveOccurred())
		address := w.addPool()
		for _, balancer := range w.VCD.LoadBalancers() {
			Expect(w.VCD.RemoveGatewayObject(balancer.Pool.ID)).To(Succeed())
		}
		w.Wait(12 * time.Minute)
		Expect(w.address("pool")).To(Equal(address))
		w.expectMembers(address, "a", "b")
	})

	it("is replaced when the class gives it another name, and removed with the key", func(w *world) {
		w.addPool()
		w.SetClass("pool", `"endpoint": {"name": "other", "port": 444, "targetPort": 8443}`)
		w.Wait(settle)
		Expect(w.VCD.LoadBalancers()).To(HaveLen(1))
		w.expectMembers(w.address("pool"), "a", "b")

		w.SetClass("pool")
		w.Wait(settle)
		w.expectEmptyGateway()
		Expect(w.class("pool")).To(And(HaveField("Finalizers", BeEmpty()), HaveField("Annotations", BeEmpty())))
	})

	it("outlives the Machines of its deleted class", func(w *world) {
		address := w.addPool()
		looptest.Delete(w.Classes(), "pool")
		w.beginDeletion("a")
		w.Wait(time.Hour)
		w.expectMembers(address, "b")

		w.finishDeletion("a")
		w.RemoveNodes("b")
		w.Wait(settle)
		w.expectEmptyGateway()
		Expect(w.class("pool")).To(BeNil())
	})

	it("restores the ledger, the finalizer and the address of a class that was applied anew", func(w *world) {
		address := w.addPool()
		looptest.Edit(w.Classes(), "pool", func(class *v1alpha1.MachineClass) { class.Annotations, class.Finalizers = nil, nil })
		Expect(w.changesDuring(func() { w.Wait(settle) })).To(BeZero())
		Expect(w.class("pool").Finalizers).To(ConsistOf(api.FinalizerEndpoint))
		Expect(w.address("pool")).To(Equal(address))
	})

	DescribeTable("adds a new Machine only after", Label("slow"), func(hinder, end func(*world)) {
		runOn(vcdsim.Switches{}, func(w *world) {
			address := w.addPool()
			w.AddNodes("pool", "c")
			hinder(w) // The loop is still waiting for the rest of the wave.
			w.Wait(59 * time.Minute)
			w.expectMembers(address, "a", "b")
			end(w)
			w.Wait(2 * settle)
			w.expectMembers(address, "a", "b", "c")
		})
	},
		Entry("a freeze", (*world).Freeze, (*world).Thaw),
		Entry("a restart", (*world).Stop, (*world).Restart),
		Entry("a pause", func(w *world) { w.Pause("pool", time.Hour) }, func(*world) {}),
		Entry("the return of its Secret", (*world).DeleteSecret, func(w *world) {
			Expect(w.Events()).To(warning("EndpointNotSet", "pool", "secretRef"))
			w.SetSecret(nil)
		}),
	)

	DescribeTable("that cannot be made says why, and does not keep its class", Label("slow"), func(prepare func(*world), key, why string) {
		runOn(vcdsim.Switches{}, func(w *world) {
			prepare(w)
			w.AddClass("pool", apiServers, key)
			w.Wait(settle)
			Expect(w.Events()).To(warning("EndpointNotSet", "pool", why))
			Expect(w.class("pool").Annotations).NotTo(HaveKey(api.AnnotationEndpointAddress))
			looptest.Delete(w.Classes(), "pool")
			w.Wait(settle)
			Expect(w.class("pool")).To(BeNil(), "the Events are %q", w.Events())
			w.expectEmptyGateway()
		})
	},
		Entry("on an isolated network", func(w *world) { w.VCD.AddNetwork(vcdsim.NetworkConfig{Name: "island", Isolated: true}) }, `"networkName": "island"`, "use a routed network"),
		Entry("without load balancing", func(w *world) { w.VCD.SetLoadBalancing(false) }, apiServers, "provider"),
		Entry("without the right to see load balancers", func(w *world) { w.VCD.Revoke(vcdsim.RightViewLoadBalancer) }, apiServers, "right"),
		Entry("without the right to change them", func(w *world) { w.VCD.Revoke(vcdsim.RightLoadBalancer) }, apiServers, "right"),
		Entry("without a free address", func(w *world) { w.VCD.LimitAddresses(0) }, apiServers, "address"),
	)

	it("holds its class, and says how to release it, while it cannot be removed", func(w *world) {
		w.addPool()
		w.VCD.Revoke(vcdsim.RightViewLoadBalancer)
		w.SetClass("pool")
		w.Wait(10 * settle)
		Expect(w.class("pool").Finalizers).To(ConsistOf(api.FinalizerEndpoint))
		Expect(w.Events()).To(warning("EndpointNotRemoved", "pool", api.AnnotationEndpoints))

		looptest.Edit(w.Classes(), "pool", func(class *v1alpha1.MachineClass) { delete(class.Annotations, api.AnnotationEndpoints) })
		Expect(w.class("pool").Finalizers).To(BeEmpty())
	})

	DescribeTable("stays, and still loses a deleted Machine, when its class has", Label("slow"), func(spoil func(*world), why string) {
		runOn(vcdsim.Switches{}, func(w *world) {
			address := w.addPool()
			spoil(w)
			w.beginDeletion("a")
			w.Wait(2 * time.Hour)
			w.expectMembers(address, "b")
			Expect(w.address("pool")).To(Equal(address))
			Expect(w.Events()).To(warning("EndpointNotSet", "pool", why))
		})
	},
		Entry("a misspelt key", func(w *world) { w.SetClass("pool", `"endpiont": {"name": "api", "port": 443}`) }, `did you mean "endpoint"`),
		Entry("a wrong value", func(w *world) { w.SetClass("pool", `"endpoint": {"name": "api", "port": "https"}`) }, "endpoint.port"),
		Entry("a network that does not exist", func(w *world) { w.SetClass("pool", apiServers, `"networkName": "unknown"`) }, "unknown"),
		Entry("moved behind another gateway", func(w *world) {
			Expect(w.VCD.AddGateway("second")).To(Succeed())
			w.VCD.AddNetwork(vcdsim.NetworkConfig{Name: "elsewhere", Gateway: "second"})
			w.SetClass("pool", apiServers, `"networkName": "elsewhere"`)
		}, "its address cannot move"),
	)

	it("reports a ledger that it cannot read, and changes neither that nor the endpoint", func(w *world) {
		address := w.addPool()
		looptest.Edit(w.Classes(), "pool", func(class *v1alpha1.MachineClass) { class.Annotations[api.AnnotationEndpoints] = "edited" })
		w.Wait(2 * time.Hour)
		Expect(w.Events()).To(warning("EndpointNotSet", "pool", "was edited"))
		Expect(w.class("pool").Annotations).To(HaveKeyWithValue(api.AnnotationEndpoints, "edited"))
		w.expectMembers(address, "a", "b")
	})
})

var _ = Describe("The members of an endpoint", func() {
	addPending := func(w *world, name string) {
		looptest.Create(w.Machines(), looptest.NewMachine(name, "pool"))
		w.CreateVM(name)
		w.Wait(settle)
	}

	it("include a Machine that has not joined only while no other runs", func(w *world) {
		w.AddClass("pool", apiServers)
		addPending(w, "first")
		address := w.address("pool")
		w.expectMembers(address, "first")

		w.Join("first")
		addPending(w, "second")
		w.expectMembers(address, "first")
		w.Join("second")
		w.Wait(settle)
		w.expectMembers(address, "first", "second")
	})

	it("include a Machine whose Node is down, until it has failed", func(w *world) {
		address := w.addPool()
		w.SetPhase("a", v1alpha1.MachineUnknown)
		w.Wait(settle)
		w.expectMembers(address, "a", "b")
		w.SetPhase("a", v1alpha1.MachineFailed)
		w.Wait(settle)
		w.expectMembers(address, "b")
	})

	it("stay while VCD does not show their VMs", func(w *world) {
		address := w.addPool()
		for _, path := range []string{"type=vm", "/api/vApp/vm-"} {
			Expect(w.VCD.AddFault(vcdsim.Fault{Path: path, Effect: vcdsim.Refuse, Status: http.StatusForbidden})).To(Succeed())
		}
		w.Restart()
		w.Wait(10 * settle)
		w.expectMembers(address, "a", "b")
	})
})

var _ = Describe("Classes that disagree about an endpoint", func() {
	it("get a warning, and change nothing until one is deleted", func(w *world) {
		address := w.addPool()
		Expect(w.changesDuring(func() {
			w.AddClass("rival", `"endpoint": {"name": "api", "port": 6443}`)
			w.AddNodes("rival", "c")
			w.Wait(time.Hour)
		})).To(BeZero())
		Expect(w.Events()).To(And(warning("EndpointConflict", "pool", "endpoint.port, endpoint.targetPort"), warning("EndpointConflict", "rival", "does not lead to this class's")))
		Expect(w.class("rival").Annotations).To(BeEmpty())

		w.RemoveNodes("a", "b")
		looptest.Delete(w.Classes(), "pool")
		w.Wait(settle)
		Expect(w.address("rival")).To(Equal(netip.AddrPortFrom(address.Addr(), 6443)))
		Expect(w.trace(outside, w.address("rival")).Targets).To(Equal(w.targets(6443, "c")))
		Expect(w.VCD.LoadBalancers()).To(HaveLen(1))
	})

	it("do not empty it during a roll that keeps the machines' port", func(w *world) {
		address := w.addPool()
		w.AddClass("next", `"endpoint": {"name": "api", "port": 443, "targetPort": 8443, "additionalPorts": [22]}`)
		w.AddNodes("next", "c")
		w.RemoveNodes("a", "b")
		w.Wait(settle)
		w.expectMembers(address, "c")
		Expect(w.VCD.LoadBalancers()).To(HaveLen(1))
		Expect(w.Events()).To(warning("EndpointConflict", "next", "endpoint.additionalPorts"))
	})

	it("make none if they do so from the start", func(w *world) {
		w.Stop()
		w.AddClass("open", apiServers)
		w.AddClass("closed", `"endpoint": {"name": "api", "port": 443, "targetPort": 8443, "sourceRanges": "10.0.0.0/8"}`)
		w.Restart()
		w.Wait(time.Hour)
		w.expectEmptyGateway()
		Expect(w.Events()).To(warning("EndpointConflict", "open", "endpoint.sourceRanges", "not made"))
	})
})
