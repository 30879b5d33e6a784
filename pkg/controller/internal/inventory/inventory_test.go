package inventory_test

import (
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/inventory"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

func TestInventory(t *testing.T) { looptest.RunSpecs(t, "The inventory loop") }

const (
	age = "mcm_vcd_inventory_age_seconds"
	// noticed is long enough for a listing that is newer than a change.
	noticed = 3 * looptest.Period
)

// start runs the loop with the nodes "a" and "b". The channel gets each name with which Changed is called.
func start(w *looptest.World) <-chan string {
	changed := make(chan string, 100)
	w.AddClass("pool")
	w.AddNodes("pool", "a", "b")
	w.Recorder.Clear()
	w.Start(func() {
		l := inventory.New(inventory.Config{
			Store: w.Store, Driver: w.Driver, Period: looptest.Period, Frozen: w.Frozen, Metrics: w.Metrics,
			Changed: func(machine string) { changed <- machine },
		})
		looptest.Watch(w.Informers.Machines, l.MachineChanged)
		looptest.Watch(w.Informers.Classes, l.ClassChanged)
		w.Go(l.Run)
	})
	w.Wait(noticed)
	return changed
}

var _ = Describe("The inventory loop", func() {
	poweredOff := looptest.Event("Warning VMPowerChanged Machine/a", "The VM is powered off")

	looptest.It("reports each change of power once", func(w *looptest.World) {
		changed := start(w)
		Expect(w.VCD.PowerOff("a")).To(Succeed())
		w.Wait(10 * time.Minute)
		Expect(w.VCD.PowerOn("a")).To(Succeed())
		w.Wait(10 * time.Minute)
		Expect(w.Events()).To(HaveExactElements(poweredOff, looptest.Event("Normal VMPowerChanged Machine/a", "The VM is powered on")))
		Expect(changed).To(HaveLen(2))
		Expect(changed).To(Receive(Equal("a")))
	})

	looptest.It("reports a VM that has vanished, and then stops looking for it", func(w *looptest.World) {
		start(w)
		Expect(w.VCD.Vanish("a")).To(Succeed())
		w.Wait(noticed)
		Expect(w.Events()).To(ConsistOf(looptest.Event("Warning VMVanished Machine/a")))
		Expect(w.RequestsDuring(func() { w.Wait(20 * looptest.Period) })).To(BeNumerically("<=", 23), "one listing in each period")
	})

	It("does not believe a listing that a direct read contradicts", func() {
		looptest.RunWith(vcdsim.Config{Speed: 1000, Switches: vcdsim.Switches{QueryLag: 5 * time.Minute}}, func(w *looptest.World) {
			start(w) // For its first minutes, the listing lacks both VMs.
			w.Wait(10 * time.Minute)
			Expect(w.Events()).To(BeEmpty())
		})
	})

	looptest.It("says nothing about the VM of a Machine that is being deleted", func(w *looptest.World) {
		start(w)
		looptest.Edit(w.Machines(), "a", func(m *v1alpha1.Machine) { m.Finalizers = []string{"example.com/held"} })
		looptest.Delete(w.Machines(), "a")
		Expect(w.VCD.PowerOff("a")).To(Succeed())
		w.Wait(noticed)
		Expect(w.Events()).To(BeEmpty())
	})

	DescribeTable("still reports a VM that is off", func(change func(*looptest.World)) {
		looptest.Run(func(w *looptest.World) {
			start(w)
			Expect(w.VCD.PowerOff("a")).To(Succeed())
			change(w)
			w.Wait(noticed)
			Expect(w.Events()).To(ConsistOf(poweredOff))
			Expect(w.Metric(age)).To(HaveKeyWithValue("class=pool", BeNumerically("<", 35)))
		})
	},
		Entry("during a pause", func(w *looptest.World) { w.Pause("pool", time.Hour) }),
		Entry("with an invalid class", func(w *looptest.World) { w.SetClass("pool", `"antiAffinity": "never ever"`) }),
		Entry("after a restart", (*looptest.World).Restart),
	)

	DescribeTable("lets the listing's age grow, and catches up afterwards", func(hinder, end func(*looptest.World)) {
		looptest.Run(func(w *looptest.World) {
			start(w)
			hinder(w)
			Expect(w.VCD.PowerOff("a")).To(Succeed())
			Expect(w.RequestsDuring(func() { w.Wait(time.Hour) })).To(BeZero())
			Expect(w.Metric(age)).To(HaveKeyWithValue("class=pool", BeNumerically(">", 3500)))
			end(w)
			w.Wait(noticed)
			Expect(w.Events()).To(ConsistOf(poweredOff))
		})
	},
		Entry("during a freeze", (*looptest.World).Freeze, (*looptest.World).Thaw),
		Entry("in a freeze that began before a restart", func(w *looptest.World) { w.Freeze(); w.Restart() }, (*looptest.World).Thaw),
		Entry("without a Secret", (*looptest.World).DeleteSecret, func(w *looptest.World) { w.SetSecret(nil) }),
	)

	looptest.It("drops the gauge of a class that has gone", func(w *looptest.World) {
		start(w)
		Expect(w.Metric(age)).To(HaveLen(1))
		looptest.Delete(w.Classes(), "pool")
		Expect(w.Metric(age)).To(BeEmpty())
	})
})
