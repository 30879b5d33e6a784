package driver_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

var _ = Describe("Taking stock of standbys", func() {
	ledger := func(w *world) string { return w.class.Annotations[api.AnnotationStandbys] }
	whileQueriesLag := func(text string, body func(*world)) {
		It(text, func() { inWorld(vcdsim.Config{Switches: vcdsim.Switches{QueryLag: 110 * time.Second}}, body) })
	}

	whileQueriesLag("spares a Machine's VM that is still listed as one, though the cache lacks the Machine", func(w *world) {
		standby := w.stock(1)[0]
		Expect(w.create("worker")).To(Succeed())
		w.cluster.StaleCache = true
		w.restart()

		Expect(w.removeClass()).To(Succeed())
		w.expectNode("worker")
		Expect(w.vm("worker").ID).To(Equal(standby.ID))
		Expect(ledger(w)).To(BeEmpty())
	})

	whileQueriesLag("keeps as many as are wanted of those that are not listed yet", func(w *world) {
		w.set(spec{"standby": 3})
		Expect(w.tend(true)).To(HaveField("Ready", 3))
		w.set(spec{"standby": 2})
		Expect(w.tend(true)).To(Equal(driver.Stock{Ready: 2, Wanted: 2}))
		Expect(w.standbys()).To(HaveLen(2))
		Expect(w.Stats().Clones).To(Equal(3))
	})

	it("finishes one that is half made, instead of cloning again", func(w *world) {
		w.set(spec{"standby": 1})
		w.fault(vcdsim.Fault{Path: "reconfigureVm", Count: 1, Effect: vcdsim.Refuse, Status: 400})
		_, err := w.tend(true)
		Expect(err).To(HaveOccurred())

		Expect(w.stock(1)).To(ConsistOf(HaveField("CPUs", 4)))
		Expect(w.Stats().Clones).To(Equal(1))
	})

	for what, spoil := range map[string]func(*world){
		"the template is gone":      func(w *world) { w.RemoveTemplate(vcdsim.Catalog, vcdsim.Template) },
		"the ledger is a later one": func(w *world) { w.class.Annotations[api.AnnotationStandbys] = `{"version": 2}` },
	} {
		it("fails, and removes nothing, if "+what, func(w *world) {
			stock := w.stock(1)
			spoil(w)
			before := ledger(w)
			w.restart()
			_, err := w.tend(true)
			Expect(err).To(HaveOccurred())
			Expect(w.standbys()).To(Equal(stock))
			Expect(ledger(w)).To(Equal(before))
		})
	}

	for what, spoil := range map[string]func(*world, vcdsim.VM){
		"the Secret is unusable": func(w *world, _ vcdsim.VM) { delete(w.secret.Data, "url") },
		"it cannot be retired": func(w *world, _ vcdsim.VM) {
			w.fault(vcdsim.Fault{Method: "POST", Path: "metadata", Effect: vcdsim.Refuse, Status: 400})
		},
		"it has been renamed, and cannot be read": func(w *world, vm vcdsim.VM) {
			Expect(w.Rename(vm.Name, "mine")).To(Succeed())
			w.fault(vcdsim.Fault{Path: "/vm-", Effect: vcdsim.Refuse})
		},
	} {
		it("keeps a deleted class's standby in the ledger while "+what, func(w *world) {
			standby := w.stock(1)[0]
			spoil(w, standby)
			Expect(w.removeClass()).NotTo(Succeed())
			Expect(ledger(w)).To(ContainSubstring(standby.Name))
			Expect(w.VMs()).To(HaveLen(1))
		})
	}
})
