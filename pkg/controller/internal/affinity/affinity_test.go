package affinity_test

import (
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/affinity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

func TestAffinity(t *testing.T) { looptest.RunSpecs(t, "The affinity loop") }

const preferred = `"antiAffinity": "preferred"`

func start(w *looptest.World) {
	w.Start(func() {
		l := affinity.New(affinity.Config{Store: w.Store, Driver: w.Driver, Frozen: w.FrozenOrPaused})
		looptest.Watch(w.Informers.Classes, l.ClassChanged)
		looptest.Watch(w.Informers.Machines, l.MachineChanged)
		w.Go(l.Run)
	})
}

// startWithRule leaves the class "pool" with the nodes "a" and "b" in a rule.
func startWithRule(w *looptest.World, keys ...string) {
	GinkgoHelper()
	start(w)
	w.AddClass("pool", append(keys, preferred)...)
	w.AddNodes("pool", "a", "b")
	w.Wait(time.Minute)
	expectRule(w, "a", "b")
}

func expectRule(w *looptest.World, vms ...string) {
	GinkgoHelper()
	Expect(w.VCD.AffinityRules()).To(ConsistOf(HaveField("VMs", ConsistOf(vms))))
}

func finalizersOf(w *looptest.World, class string) []string {
	return looptest.Get(w.Classes(), class).Finalizers
}

var _ = Describe("The affinity loop", func() {
	looptest.It("keeps a pool's VMs in one rule, and holds the class for as long as the rule exists", func(w *looptest.World) {
		startWithRule(w)
		Expect(finalizersOf(w, "pool")).To(ConsistOf(api.FinalizerAffinity))
		Expect(record.RulesOf(looptest.Get(w.Classes(), "pool"))).To(ConsistOf(HaveField("Name", w.VCD.AffinityRules()[0].Name)))

		w.AddNodes("pool", "c")
		w.Wait(time.Minute)
		expectRule(w, "a", "b", "c")

		w.SetClass("pool")
		w.Wait(time.Minute)
		Expect(w.VCD.AffinityRules()).To(BeEmpty())
		Expect(finalizersOf(w, "pool")).To(BeEmpty())
		Expect(w.Events("AntiAffinitySet")).To(HaveLen(2))
		Expect(w.Events("AntiAffinityRemoved")).To(HaveLen(1))
	})

	looptest.It("passes the rule on when a pool rolls to another class", func(w *looptest.World) {
		const pool = `"workerPoolName": "workers"`
		startWithRule(w, pool)
		w.AddClass("next", pool, preferred)
		w.AddNodes("next", "c", "d")
		w.RemoveNodes("a", "b")
		w.Wait(time.Minute)
		expectRule(w, "c", "d")
		Expect(finalizersOf(w, "pool")).To(BeEmpty())
		Expect(finalizersOf(w, "next")).To(ConsistOf(api.FinalizerAffinity))
	})

	looptest.It("restores the ledger and the finalizer of a class that was applied anew", func(w *looptest.World) {
		startWithRule(w)
		looptest.Edit(w.Classes(), "pool", func(class *v1alpha1.MachineClass) { class.Annotations, class.Finalizers = nil, nil })
		w.Wait(time.Second)
		Expect(finalizersOf(w, "pool")).To(ConsistOf(api.FinalizerAffinity))
	})

	DescribeTable("adds a new VM to the rule only after", func(hinder, end func(*looptest.World)) {
		looptest.Run(func(w *looptest.World) {
			startWithRule(w)
			w.AddNodes("pool", "c")
			hinder(w) // The loop is still waiting for the rest of the wave.
			w.Wait(time.Hour)
			expectRule(w, "a", "b")
			end(w)
			w.Wait(6 * time.Minute)
			expectRule(w, "a", "b", "c")
		})
	},
		Entry("a freeze", (*looptest.World).Freeze, (*looptest.World).Thaw),
		Entry("a restart", (*looptest.World).Stop, (*looptest.World).Restart),
		Entry("the return of its Secret", (*looptest.World).DeleteSecret, func(w *looptest.World) {
			Expect(w.Events("AntiAffinityNotSet")).To(HaveEach(looptest.Event("Warning AntiAffinityNotSet MachineClass/pool", "secretRef")))
			w.SetSecret(nil)
		}),
	)

	looptest.It("leaves a rule as it is while any class of its pool is paused", func(w *looptest.World) {
		const pool = `"workerPoolName": "workers"`
		startWithRule(w, pool)
		w.AddClass("second", pool, preferred)
		w.Pause("second", time.Hour)
		w.AddNodes("second", "c")
		w.Wait(59 * time.Minute)
		expectRule(w, "a", "b")
		w.Wait(2 * time.Minute)
		expectRule(w, "a", "b", "c")
	})

	looptest.It("does not take a misspelt value for the wish to remove the rule", func(w *looptest.World) {
		startWithRule(w)
		w.SetClass("pool", `"antiAffinity": "prefered"`)
		w.Wait(time.Hour)
		expectRule(w, "a", "b")
	})

	looptest.It("removes, after a restart, a rule that only the ledger still knows", func(w *looptest.World) {
		startWithRule(w)
		w.Stop()
		w.SetClass("pool")
		w.Restart()
		w.Wait(time.Minute)
		Expect(w.VCD.AffinityRules()).To(BeEmpty())
	})

	looptest.It("holds the class, and says how to release it, while the rule cannot be removed", func(w *looptest.World) {
		startWithRule(w)
		w.VCD.Revoke(vcdsim.RightAffinity)
		w.SetClass("pool")
		w.Wait(time.Minute)
		Expect(finalizersOf(w, "pool")).To(ConsistOf(api.FinalizerAffinity))
		Expect(w.Events("AntiAffinityNotRemoved")).To(HaveEach(looptest.Event("Warning AntiAffinityNotRemoved MachineClass/pool", api.AnnotationAffinityRules)))

		looptest.Edit(w.Classes(), "pool", func(class *v1alpha1.MachineClass) { delete(class.Annotations, api.AnnotationAffinityRules) })
		w.Wait(time.Second)
		Expect(finalizersOf(w, "pool")).To(BeEmpty())
	})

	looptest.It("reports a ledger that it cannot read, and does not overwrite it", func(w *looptest.World) {
		startWithRule(w)
		looptest.Edit(w.Classes(), "pool", func(class *v1alpha1.MachineClass) { class.Annotations[api.AnnotationAffinityRules] = "edited" })
		w.Wait(time.Minute)
		Expect(w.Events("AntiAffinityNotRemoved")).To(HaveEach(ContainSubstring("was edited")))
		Expect(looptest.Get(w.Classes(), "pool").Annotations).To(HaveKeyWithValue(api.AnnotationAffinityRules, "edited"))
	})
})
