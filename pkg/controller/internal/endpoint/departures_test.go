package endpoint_test

import (
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

var _ = Describe("The drain of a Machine", func() {
	it("waits for as long as the endpoint leads to it, and then wakes MCM", func(w *world) {
		address := w.addPool()
		release := w.VCD.HoldGateway(vcdsim.Gateway)
		w.beginDeletion("a")
		deleted := time.Now()
		w.Wait(2 * time.Minute)
		w.expectMembers(address, "a", "b")
		Expect(w.loop.HoldDrain("a")).To(MatchError(ContainSubstring(`endpoint "api"`)))
		Expect(w.loop.WaitOf(looptest.Get(w.Machines(), "a"))).To(And(
			HaveField("For", waiting.LoadBalancer), HaveField("Deadline", BeTemporally("~", deleted.Add(leaveTimeout), time.Second))))
		Expect(w.wokenMachines()).To(BeEmpty())

		release()
		w.Wait(settle)
		w.expectMembers(address, "b")
		Expect(w.loop.HoldDrain("a")).To(Succeed())
		Expect(w.wokenMachines()).To(ConsistOf("a"))
		Expect(w.Events("EndpointNotLeft")).To(BeEmpty())
	})

	it("says what is in the way, and begins at the deadline with a warning", func(w *world) {
		w.addPool()
		w.Freeze()
		w.beginDeletion("a")
		w.Wait(leaveTimeout - time.Second)
		Expect(w.loop.HoldDrain("a")).To(MatchError(ContainSubstring(looptest.ErrFrozen.Error())))
		w.Wait(2 * time.Second)
		Expect(w.loop.HoldDrain("a")).To(Succeed())
		Expect(w.Events("EndpointNotLeft")).To(ConsistOf(looptest.Event("Warning EndpointNotLeft Machine/a", "--load-balancer-wait")))
	})

	it("waits after a restart too, however long ago the Machine was deleted", func(w *world) {
		address := w.addPool()
		w.Stop()
		w.beginDeletion("a")
		w.Wait(time.Hour)
		w.Freeze()
		w.Restart()
		Expect(w.loop.HoldDrain("a")).NotTo(Succeed())
		w.Thaw()
		w.Wait(settle)
		w.expectMembers(address, "b")
		Expect(w.loop.HoldDrain("a")).To(Succeed())
	})

	it("does not wait for a port that cannot be added", func(w *world) {
		address := w.addPool()
		w.VCD.LimitEngineGroup(1)
		w.SetClass("pool", `"endpoint": {"name": "api", "port": 443, "targetPort": 8443, "additionalPorts": [22]}`)
		w.Wait(time.Hour)
		Expect(w.Events()).To(warning("EndpointNotSet", "pool", vcdsim.EngineGroup))
		w.beginDeletion("a")
		w.Wait(settle)
		w.expectMembers(address, "b")
		Expect(w.loop.HoldDrain("a")).To(Succeed())
	})

	it("does not wait in a pool without an endpoint, or if it is forced", func(w *world) {
		w.addPool()
		w.AddClass("plain")
		w.AddNodes("plain", "c")
		w.Freeze()
		looptest.Edit(w.Machines(), "a", func(machine *v1alpha1.Machine) { machine.Labels["force-deletion"] = "True" })
		for _, name := range []string{"a", "c"} {
			w.beginDeletion(name)
			Expect(w.loop.HoldDrain(name)).To(Succeed())
		}
	})
})
