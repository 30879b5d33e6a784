package capacity_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/capacity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

func TestCapacity(t *testing.T) { looptest.RunSpecs(t, "The capacity loop") }

const gauge = "mcm_vcd_capacity_machines"

// start runs the loop with the class "pool", in a VDC whose memory is enough for five of its VMs.
func start(w *looptest.World) {
	GinkgoHelper()
	w.VCD.SetQuota(vcdsim.Quota{MemoryMiB: 5 * 2048})
	w.Start(func() {
		l := capacity.New(capacity.Config{Store: w.Store, Driver: w.Driver, InventoryPeriod: looptest.Period, Frozen: w.Frozen, Metrics: w.Metrics})
		looptest.Watch(w.Informers.Classes, l.ClassChanged)
		looptest.Watch(w.Informers.Machines, l.MachineChanged)
		w.Go(l.Run)
	})
	w.AddClass("pool")
	w.Wait(time.Minute)
	expectRoomFor(w, 5)
}

func expectRoomFor(w *looptest.World, machines float64) {
	GinkgoHelper()
	Expect(w.Metric(gauge)).To(Equal(map[string]float64{"class=pool,limit=memory": machines}))
}

var _ = Describe("The capacity loop", func() {
	looptest.It("follows the cluster's own VMs within a minute", func(w *looptest.World) {
		start(w)
		w.AddNodes("pool", "a", "b")
		w.Wait(time.Minute)
		expectRoomFor(w, 3)
		w.RemoveNodes("a")
		w.Wait(time.Minute)
		expectRoomFor(w, 4)
	})

	DescribeTable("notices a new quota", func(change func(*looptest.World)) {
		looptest.Run(func(w *looptest.World) {
			start(w)
			change(w)
			w.VCD.SetQuota(vcdsim.Quota{MemoryMiB: 7 * 2048})
			w.Wait(20 * time.Minute)
			expectRoomFor(w, 7)
		})
	},
		Entry("by itself", func(*looptest.World) {}),
		Entry("during a pause", func(w *looptest.World) { w.Pause("pool", time.Hour) }),
		Entry("after a restart", (*looptest.World).Restart),
	)

	DescribeTable("shows no number rather than an old one", func(hinder, end func(*looptest.World), back time.Duration) {
		looptest.Run(func(w *looptest.World) {
			start(w)
			hinder(w)
			w.Wait(20 * time.Minute)
			Expect(w.Metric(gauge)).To(BeEmpty())
			end(w)
			w.Wait(back)
			expectRoomFor(w, 5)
		})
	},
		Entry("during a freeze", (*looptest.World).Freeze, (*looptest.World).Thaw, time.Minute),
		Entry("without a Secret", (*looptest.World).DeleteSecret, func(w *looptest.World) { w.SetSecret(nil) }, 20*time.Minute),
		Entry("for an invalid class",
			func(w *looptest.World) { w.SetClass("pool", `"vAppTemplateName": "absent"`) },
			func(w *looptest.World) { w.SetClass("pool") }, time.Minute),
		Entry("for a class that has gone",
			func(w *looptest.World) { looptest.Delete(w.Classes(), "pool") },
			func(w *looptest.World) { w.AddClass("pool") }, time.Minute),
	)
})
