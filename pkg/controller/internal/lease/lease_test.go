package lease_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/lease"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

func TestLease(t *testing.T) { looptest.RunSpecs(t, "The lease loop") }

const remaining, leaseLength = "mcm_vcd_lease_remaining_seconds", "mcm_vcd_lease_length_seconds"

// start runs the loop with one node, "a", in an org that caps leases at that length.
func start(w *looptest.World, maxLease time.Duration) {
	w.VCD.SetMaxLease(maxLease)
	w.Start(func() {
		l := lease.New(lease.Config{Store: w.Store, Driver: w.Driver, Frozen: w.Frozen, Metrics: w.Metrics})
		looptest.Watch(w.Informers.Machines, l.MachineChanged)
		w.Go(l.Run)
	})
	w.AddClass("pool")
	w.AddNodes("pool", "a")
	w.Wait(time.Minute)
}

var _ = Describe("The lease loop", func() {
	DescribeTable("keeps a node running for three leases", func(length time.Duration, change func(*looptest.World)) {
		looptest.Run(func(w *looptest.World) {
			start(w, length)
			change(w)
			w.Wait(3 * length)
			Expect(w.VM("a").Status).To(Equal("POWERED_ON"))
			Expect(w.Metric(remaining)).To(HaveKeyWithValue("class=pool", BeNumerically(">", length.Seconds()/4)))
			Expect(w.Metric(leaseLength)).To(HaveKeyWithValue("class=pool", length.Seconds()))
			Expect(w.Events("LeaseCapped", "LeaseNotRenewed")).To(HaveEach(looptest.Event("Warning LeaseCapped MachineClass/pool", length.String())))
		})
	},
		Entry("of an hour", time.Hour, func(*looptest.World) {}),
		Entry("that are shorter than its period", 5*time.Minute, func(*looptest.World) {}),
		Entry("during a pause", time.Hour, func(w *looptest.World) { w.Pause("pool", 24*time.Hour) }),
		Entry("with an invalid class", time.Hour, func(w *looptest.World) { w.SetClass("pool", `"antiAffinity": "never ever"`) }),
		Entry("after a restart", time.Hour, (*looptest.World).Restart),
	)

	looptest.It("says nothing in an org that does not cap leases", func(w *looptest.World) {
		start(w, 0)
		w.Wait(time.Hour)
		Expect(w.Events("LeaseCapped", "LeaseNotRenewed")).To(BeEmpty())
		Expect(w.Metric(remaining)).To(BeEmpty())
		Expect(w.Metric(leaseLength)).To(BeEmpty())
	})

	looptest.It("asks nothing during a freeze, lets the gauge run down, and renews afterwards", func(w *looptest.World) {
		start(w, time.Hour)
		w.Freeze()
		Expect(w.RequestsDuring(func() { w.Wait(50 * time.Minute) })).To(BeZero())
		Expect(w.Metric(remaining)).To(HaveKeyWithValue("class=pool", BeNumerically("<", 600)))
		w.Thaw()
		w.Wait(time.Minute)
		Expect(w.Metric(remaining)).To(HaveKeyWithValue("class=pool", BeNumerically(">", 3000)))
	})

	looptest.It("warns without a Secret, and keeps the gauge so that an alert can fire", func(w *looptest.World) {
		start(w, time.Hour)
		w.DeleteSecret()
		w.Wait(50 * time.Minute)
		Expect(w.Events("LeaseNotRenewed")).To(HaveEach(looptest.Event("Warning LeaseNotRenewed MachineClass/pool", "secretRef")))
		Expect(w.Metric(remaining)).To(HaveKeyWithValue("class=pool", BeNumerically("<", 600)))
		w.SetSecret(nil)
		w.Wait(time.Hour)
		Expect(w.VM("a").Status).To(Equal("POWERED_ON"))
	})

	looptest.It("drops the gauge of a class that has gone", func(w *looptest.World) {
		start(w, time.Hour)
		Expect(w.Metric(remaining)).To(HaveLen(1))
		looptest.Delete(w.Classes(), "pool")
		w.Wait(15 * time.Minute)
		Expect(w.Metric(remaining)).To(BeEmpty())
	})
})
