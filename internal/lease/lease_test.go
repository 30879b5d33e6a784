package lease_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/lease"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

const day = 24 * time.Hour

// renew makes one pass, and returns the length of the runtime leases and how long the first of them has left.
func renew(w *world) (length, left time.Duration) {
	GinkgoHelper()
	length, firstEnd, err := lease.Renew(w.Ctx, w.Classes, w.Class, w.Secret, 0)
	Expect(err).NotTo(HaveOccurred())
	if firstEnd.IsZero() {
		return length, 0
	}
	return length, time.Until(firstEnd).Round(day)
}

func expectLeft(w *world, want time.Duration) {
	GinkgoHelper()
	_, left := renew(w)
	Expect(left).To(Equal(want))
}

// createCapped gives each Machine a vApp with a runtime lease of ten days.
func createCapped(w *world, names ...string) {
	w.SetMaxLease(10 * day)
	w.Set(spec{"vAppName": nil})
	w.Create(names...)
}

var _ = Describe("A runtime lease", func() {
	it("is not reported in an org without a cap", func(w *world) {
		w.Create("worker")
		length, left := renew(w)
		Expect([]time.Duration{length, left}).To(HaveEach(BeZero()))
	})

	it("is renewed only once half of it has passed, and the first end is reported", func(w *world) {
		createCapped(w, "older")
		time.Sleep(3 * day)
		w.Create("younger")
		length, left := renew(w)
		Expect([]time.Duration{length, left}).To(Equal([]time.Duration{10 * day, 7 * day}))

		time.Sleep(3 * day)
		expectLeft(w, 7*day) // This is the younger one's, which is not due yet.
		time.Sleep(6 * day)
		Expect(w.VMs()).To(HaveEach(HaveField("Status", "POWERED_ON")))
	})

	it("that cannot be renewed is reported with its end, and keeps no other from being renewed", func(w *world) {
		createCapped(w, "a", "b")
		time.Sleep(6 * day)
		w.Refuse(drivertest.UUID(w.VApps()[0].ID)+"/leaseSettingsSection", 400)
		_, firstEnd, err := lease.Renew(w.Ctx, w.Classes, w.Class, w.Secret, 0)
		Expect(err).To(drivertest.Mention("renew the lease of vApp " + drivertest.UUID(w.VApps()[0].ID)))
		Expect(time.Until(firstEnd).Round(day)).To(Equal(4 * day))

		time.Sleep(5 * day)
		Expect(w.VM("a").Status).NotTo(Equal("POWERED_ON"))
		Expect(w.VM("b").Status).To(Equal("POWERED_ON"))
	})

	it("is renewed while the target cluster is down, and for a class that is invalid", func(w *world) {
		createCapped(w, "worker")
		time.Sleep(6 * day)
		w.LoseTarget()
		w.Set(spec{"vCPU": -1})
		expectLeft(w, 10*day)
	})

	it("of another cluster's VM is renewed only if that VM is a node of this cluster", func(w *world) {
		createCapped(w, "worker")
		time.Sleep(6 * day)
		twin := w.Twin()
		twin.Restore(w, "worker")
		expectLeft(twin, 0)
		twin.Join("worker")
		expectLeft(twin, 10*day)
	})
})

var _ = It("A storage lease is renewed for the vApp of a stopped Machine, but not for one that has none", func() {
	drivertest.Run(vcdsim.Config{Switches: vcdsim.Switches{DeleteExpired: true}}, func(w *world) {
		w.SetMaxStorageLease(10 * day)
		w.Set(spec{"vAppName": nil})
		w.Create("worker", "lost")
		for _, name := range []string{"worker", "lost"} {
			scope := w.Scope(name)
			drivertest.Must(scope.Class.VCD.Undeploy(w.Ctx, drivertest.Must(scope.Find(w.Ctx)).VM))
		}
		w.Forget("lost")
		for range 3 {
			time.Sleep(6 * day)
			renew(w)
		}
		Expect(w.VMs()).To(ConsistOf(HaveField("Name", "worker")))
	})
})
