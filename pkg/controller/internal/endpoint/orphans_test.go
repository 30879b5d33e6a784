package endpoint_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("An endpoint whose class is lost", func() {
	// orphan leaves an endpoint without class or Machines, and the class "plain" to find it.
	orphan := func(w *world) {
		w.AddClass("plain")
		w.AddClass("pool", apiServers)
		w.Wait(settle)
		w.loseClass("pool")
	}

	it("is the same endpoint when the class is made anew", func(w *world) {
		w.AddClass("plain")
		address := w.addPool()
		Expect(w.changesDuring(func() {
			w.loseClass("pool")
			w.Wait(3 * time.Hour)
			Expect(w.Events()).To(warning("OrphanFound", "plain", "is kept", `whose class "pool" is missing`))
			w.AddClass("pool", apiServers)
			w.Wait(time.Hour)
		})).To(BeZero())
		Expect(w.address("pool")).To(Equal(address))
		w.expectMembers(address, "a", "b")
	})

	it("keeps that class's Machines while another class has it", func(w *world) {
		address := w.addPool()
		w.AddClass("next", apiServers)
		w.AddNodes("next", "c", "d")
		w.Wait(settle)
		w.loseClass("pool")
		w.beginDeletion("c")
		w.Wait(settle)
		w.expectMembers(address, "a", "b", "d")
		Expect(w.loop.HoldDrain("c")).To(Succeed())
	})

	DescribeTable("is deleted after a warning and the grace period", func(switches vcdsim.GatewaySwitches) {
		runOn(vcdsim.Switches{Gateway: switches}, func(w *world) {
			orphan(w)
			w.Wait(2*sweepPeriod + settle)
			Expect(w.Events()).To(warning("OrphanFound", "plain", `Endpoint "api" (203.0.113.`, "will delete it"))
			Expect(w.VCD.LoadBalancers()).To(HaveLen(1))
			w.Wait(sweepPeriod)
			w.expectEmptyGateway()
			Expect(w.Events("OrphanDeleted")).To(HaveLen(1))
		})
	},
		Entry("with the gateway's own ranges", vcdsim.GatewaySwitches{}),
		Entry("with IP Spaces", vcdsim.GatewaySwitches{IPSpaces: true}),
	)

	DescribeTable("is kept", Label("slow"), func(hinder func(*world)) {
		runOn(vcdsim.Switches{}, func(w *world) {
			orphan(w)
			w.Wait(sweepPeriod + settle)
			hinder(w)
			w.Wait(3 * time.Hour)
			Expect(w.VCD.LoadBalancers()).To(HaveLen(1))
		})
	},
		Entry("during a freeze", (*world).Freeze),
		Entry("while the shoot is down", (*world).loseShoot),
		Entry("during a pause", func(w *world) { w.Pause("plain", 4*time.Hour) }),
		Entry("while a mistake in a class may hide its name", func(w *world) { w.AddClass("pool", `"endpiont": {"name": "api", "port": 443}`) }),
		Entry("if there are more orphans than one sweep may delete", func(w *world) {
			w.maxOrphans = 0
			w.Restart()
			w.Wait(sweepPeriod + settle)
			Expect(w.Events()).To(warning("TooManyOrphans", "plain", "1 endpoints"))
		}),
	)

	it("is not confused with that of the cluster's machine controller in another namespace", func(w *world) {
		w.addPool()
		mark := strings.NewReplacer(`owner="`, `owner="other-`, "key=api", "key=ingress").Replace(w.VCD.LoadBalancers()[0].Description)
		_, err := w.VCD.AddLoadBalancer(vcdsim.LoadBalancer{Name: "ingress", Address: "203.0.113.50", Port: 80, Description: mark})
		Expect(err).NotTo(HaveOccurred())
		Expect(w.changesDuring(func() { w.Wait(3 * time.Hour) })).To(BeZero())
		Expect(w.Events("OrphanFound")).To(BeEmpty())
	})

	it("is not confused with the load balancer of one of the cluster's Services", func(w *world) {
		w.addPool()
		mark := w.VCD.LoadBalancers()[0].Description
		_, err := w.VCD.AddLoadBalancer(vcdsim.LoadBalancer{Name: "web", Address: "203.0.113.50", Port: 80, Description: strings.Replace(mark, "use=endpoint key=api", "use=service key=web", 1)})
		Expect(err).NotTo(HaveOccurred())
		Expect(w.changesDuring(func() { w.Wait(3 * time.Hour) })).To(BeZero())
		Expect(w.Events("OrphanFound")).To(BeEmpty())
	})
})
