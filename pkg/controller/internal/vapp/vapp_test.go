package vapp_test

import (
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/vapp"
)

func TestVApp(t *testing.T) { looptest.RunSpecs(t, "The vapp loop") }

func start(w *looptest.World) {
	w.Start(func() {
		l := vapp.New(vapp.Config{Store: w.Store, Driver: w.Driver, Frozen: w.FrozenOrPaused})
		looptest.Watch(w.Informers.Classes, l.ClassChanged)
		looptest.Watch(w.Informers.Secrets, l.SecretChanged)
		looptest.Watch(w.Informers.Machines, l.MachineChanged)
		w.Go(l.Run)
	})
}

// startWithEmptyVApp leaves the class "pool" with a shared vApp whose only Machine has gone.
func startWithEmptyVApp(w *looptest.World) {
	GinkgoHelper()
	start(w)
	w.AddClass("pool")
	w.AddNodes("pool", "a")
	w.RemoveNodes("a")
	w.Wait(time.Minute)
	expectHeld(w)
}

func expectHeld(w *looptest.World) {
	GinkgoHelper()
	Expect(w.VCD.VApps()).To(ConsistOf(HaveField("Name", "pool")))
	Expect(looptest.Get(w.Classes(), "pool")).To(HaveField("Finalizers", ConsistOf(api.FinalizerCleanup)))
}

func expectReleased(w *looptest.World) {
	GinkgoHelper()
	Expect(w.VCD.VApps()).To(BeEmpty())
	Expect(looptest.Get(w.Classes(), "pool")).To(BeNil())
}

var _ = Describe("The vapp loop", func() {
	looptest.It("holds a class until its vApp is removed", func(w *looptest.World) {
		startWithEmptyVApp(w)
		Expect(record.VAppsOf(looptest.Get(w.Classes(), "pool"))).To(ConsistOf(HaveField("VApp", "pool")))
		looptest.Delete(w.Classes(), "pool")
		w.Wait(time.Minute)
		expectReleased(w)
	})

	looptest.It("removes a vApp that the class no longer names once its last Machine has gone", func(w *looptest.World) {
		start(w)
		w.AddClass("pool")
		w.AddNodes("pool", "a")
		w.SetClass("pool", `"vAppName": "other"`)
		w.Wait(time.Minute)
		expectHeld(w)
		w.RemoveNodes("a")
		w.Wait(time.Minute)
		Expect(w.VCD.VApps()).To(BeEmpty())
		Expect(looptest.Get(w.Classes(), "pool").Finalizers).To(BeEmpty())
	})

	looptest.It("hands a vApp over to another class that names it", func(w *looptest.World) {
		startWithEmptyVApp(w)
		w.AddClass("next", `"vAppName": "pool"`)
		looptest.Delete(w.Classes(), "pool")
		w.Wait(time.Minute)
		Expect(w.VCD.VApps()).To(HaveLen(1))
		Expect(w.Store.CachedClasses()).To(ConsistOf(And(HaveField("Name", "next"), HaveField("Finalizers", ConsistOf(api.FinalizerCleanup)))))
	})

	looptest.It("sweeps up the empty vApp of a single Machine that was lost", func(w *looptest.World) {
		start(w)
		w.AddClass("pool", `"vAppName": null`)
		w.AddNodes("pool", "lost", "kept")
		Expect(w.VCD.Vanish("lost")).To(Succeed())
		looptest.Delete(w.Machines(), "lost")
		w.Wait(11 * time.Minute)
		Expect(w.VCD.VApps()).To(ConsistOf(HaveField("Name", w.VM("kept").VApp)))
	})

	looptest.It("restores its finalizer after MCM has overwritten it", func(w *looptest.World) {
		startWithEmptyVApp(w)
		looptest.Edit(w.Classes(), "pool", func(class *v1alpha1.MachineClass) { class.Finalizers = nil })
		expectHeld(w)
	})

	DescribeTable("removes the vApp of a deleted class only after", func(hinder, end func(*looptest.World)) {
		looptest.Run(func(w *looptest.World) {
			startWithEmptyVApp(w)
			hinder(w)
			looptest.Delete(w.Classes(), "pool")
			w.Wait(time.Hour)
			expectHeld(w)
			end(w)
			w.Wait(10 * time.Second)
			expectReleased(w)
		})
	},
		Entry("a freeze", (*looptest.World).Freeze, (*looptest.World).Thaw),
		Entry("a pause", func(w *looptest.World) { w.Pause("pool", 2*time.Hour) }, func(w *looptest.World) { w.Wait(time.Hour) }),
		Entry("a restart", (*looptest.World).Stop, (*looptest.World).Restart),
		Entry("the return of its Secret", (*looptest.World).DeleteSecret, func(w *looptest.World) {
			Expect(w.Events("VAppNotRemoved")).To(HaveEach(looptest.Event("Warning VAppNotRemoved MachineClass/pool", api.AnnotationVApps)))
			w.SetSecret(nil)
		}),
	)

	looptest.It("lets an operator release a class during a freeze, and leaves the vApp", func(w *looptest.World) {
		startWithEmptyVApp(w)
		w.Freeze()
		looptest.Delete(w.Classes(), "pool")
		looptest.Edit(w.Classes(), "pool", func(class *v1alpha1.MachineClass) { delete(class.Annotations, api.AnnotationVApps) })
		Expect(looptest.Get(w.Classes(), "pool")).To(BeNil())
		Expect(w.VCD.VApps()).To(HaveLen(1))
	})

	looptest.It("keeps the vApp of an invalid class, and still removes it with the class", func(w *looptest.World) {
		startWithEmptyVApp(w)
		w.SetClass("pool", `"antiAffinity": "never ever"`)
		w.Wait(time.Hour)
		expectHeld(w)
		looptest.Delete(w.Classes(), "pool")
		w.Wait(time.Minute)
		expectReleased(w)
	})
})
