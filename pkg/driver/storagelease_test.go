package driver_test

import (
	"fmt"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

var _ = Describe("A storage lease", func() {
	const day, month = 24 * time.Hour, 30 * 24 * time.Hour
	renewFor := func(w *world, days int) {
		GinkgoHelper()
		for range days {
			time.Sleep(day)
			_, _, err := w.driver.RenewLeases(w.ctx, w.class, w.secret)
			Expect(err).NotTo(HaveOccurred())
		}
	}

	for _, refuse := range []bool{false, true} {
		config := vcdsim.Config{Switches: vcdsim.Switches{DeleteExpired: true, RefuseLongLease: refuse}}
		inBothLayouts(fmt.Sprint("of standbys is renewed at half its length; longer ones refused: ", refuse), config, func(w *world) {
			w.SetMaxStorageLease(month)
			stock := w.stock(2)
			renewFor(w, 70)
			Expect(idsOf(w.standbys())).To(ConsistOf(idsOf(stock)))
			Expect(w.Stats().ByRoute["PUT /api/vApp/vapp-{id}/leaseSettingsSection/"]).To(BeNumerically("<=", 20))

			time.Sleep(month)
			Expect(w.VApps()).To(BeEmpty(), "the simulator must end a lease that is not renewed")
		})
	}

	It("of the empty shared vApp is renewed, but only by the cluster that made it", func() {
		inWorld(vcdsim.Config{Switches: vcdsim.Switches{DeleteExpired: true}}, func(w *world) {
			w.SetMaxStorageLease(month)
			Expect(w.create("worker")).To(Succeed())
			Expect(w.finding("lease")).To(says(driver.Warn, "stopped for 720h"))
			Expect(w.delete("worker")).To(Succeed())
			renewFor(w, 70)
			Expect(w.VApps()).To(HaveLen(1))

			renewFor(w.neighbour(), 31)
			Expect(w.VApps()).To(BeEmpty())
		})
	})

	it("that has ended keeps a standby from being claimed, and has it replaced", func(w *world) {
		w.SetMaxStorageLease(month)
		w.set(spec{"vAppName": nil})
		expired := w.stock(1)[0].ID
		time.Sleep(month + day)
		Expect(w.create("worker")).To(Succeed())
		Expect(w.vm("worker").ID).NotTo(Equal(expired))
		Expect(idsOf(w.stock(1))).To(ConsistOf(Not(Equal(expired))))
	})

	it("of the template is warned of, and named when it has ended", func(w *world) {
		Expect(w.SetTemplateLease(vcdsim.Template, month)).To(Succeed())
		Expect(w.finding("template").Result).To(Equal(driver.Pass))

		time.Sleep(month - day)
		Expect(w.finding("template")).To(says(driver.Warn, "storage lease"))
		Expect(w.check()).To(HaveField("Warnings", ConsistOf(ContainSubstring("storage lease"))))

		time.Sleep(2 * day)
		w.expectUnusable("template", "has expired")
		Expect(w.SetTemplateLease(vcdsim.Template, 0)).To(Succeed())
		Expect(w.create("worker")).To(Succeed())
	})

	it("that ends just after the template was looked up is named too", func(w *world) {
		Expect(w.SetTemplateLease(vcdsim.Template, time.Minute)).To(Succeed())
		Expect(w.check()).Error().NotTo(HaveOccurred())
		time.Sleep(2 * time.Minute)
		Expect(w.create("worker")).To(failWith(codes.InvalidArgument, "has expired"))
	})
})
