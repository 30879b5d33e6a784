package driver_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

func (w *world) observe(name string) (driver.Observation, error) {
	return w.driver.Observe(w.ctx, w.machine(name), w.class, w.secret)
}

var _ = Describe("Watching a VM", func() {
	it("calls it gone only on proof, and never from a listing", func(w *world) {
		Expect(together([]string{"off", "vanished"}, w.create)).To(BeEmpty())
		Expect(w.PowerOff("off")).To(Succeed())
		Expect(w.Vanish("vanished")).To(Succeed())
		w.restart()
		Expect(w.driver.Inventory(w.ctx, w.class, w.secret)).To(Equal(map[string]driver.State{"off": driver.Off, "vanished": driver.Unknown}))
		Expect(w.observe("vanished")).To(HaveField("State", driver.Gone))

		w.fault(vcdsim.Fault{Path: "/vm-", Effect: vcdsim.Refuse, Status: 403})
		Expect(w.observe("off")).Error().To(MatchError(ContainSubstring("is still in")))
	})

	it("gives no states from a listing that fails", func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		w.restart()
		w.fault(vcdsim.Fault{Path: "/api/query", Effect: vcdsim.Refuse, Status: 500})
		Expect(w.driver.Inventory(w.ctx, w.class, w.secret)).Error().To(HaveOccurred())
	})

	it("caps and cleans what the guest says", func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		Expect(w.SetGuestInfo("worker", "post_customization_script_execution_status", "0")).To(Succeed())
		Expect(w.observe("worker")).To(HaveField("Failure", ""))

		for i := range 50 {
			Expect(w.SetGuestInfo("worker", fmt.Sprintf("postcustomization.step%02d.status", i), "successful")).To(Succeed())
		}
		Expect(w.SetGuestInfo("worker", "post_customization_script_execution_status", "1")).To(Succeed())
		reason := "join\u202e\n--token abcdef.0123456789abcdef " + strings.Repeat("x", 5000)
		Expect(w.SetGuestInfo("worker", "post_customization_script_execution_failure_reason", reason)).To(Succeed())
		Expect(w.observe("worker")).To(And(
			HaveField("Phases", And(HaveLen(10), ContainElement("step00: successful"))),
			HaveField("Failure", MatchRegexp(`^exit status 1: join --token \(redacted\) x{200,300}\.\.\.$`)),
		))
	})

	it("a reset boots it once, with its user data and without guest customization", func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		Expect(w.driver.Reset(w.ctx, w.machine("worker"), w.class, w.secret)).To(Succeed())
		Expect(w.vm("worker")).To(And(HaveField("Boots", 2), HaveField("GuestCustomization", false)))
		Expect(userDataOf(w.vm("worker"))).NotTo(BeEmpty())
	})

	it("a reset whose reply is lost is not sent again", func(w *world) {
		Expect(w.create("worker")).To(Succeed())
		w.fault(vcdsim.Fault{Path: "action/reset", Effect: vcdsim.LoseReply, Count: 1})
		_ = w.driver.Reset(w.ctx, w.machine("worker"), w.class, w.secret)
		Expect(w.Stats().ByRoute).To(HaveKeyWithValue(HaveSuffix("/reset"), 1))
	})
})
