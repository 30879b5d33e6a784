package class_test

import (
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	library "github.com/gardener/machine-controller-manager/pkg/util/provider/machinecontroller"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/class"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

func TestClass(t *testing.T) { looptest.RunSpecs(t, "The class loop") }

// start returns the method Rejected of whichever loop is running.
func start(w *looptest.World) (rejected func(string) error) {
	var l *class.Loop
	w.Start(func() {
		l = class.New(class.Config{Store: w.Store, Driver: w.Driver, Frozen: w.Frozen})
		looptest.Watch(w.Informers.Classes, l.ClassChanged)
		looptest.Watch(w.Informers.Secrets, l.SecretChanged)
		looptest.Watch(w.Informers.Machines, l.MachineChanged)
		w.Go(l.Run)
	})
	return func(name string) error { return l.Rejected(name) }
}

var _ = Describe("The class loop", func() {
	looptest.It("reports a valid class once, with what the autoscaler would miss, and then leaves VCD alone", func(w *looptest.World) {
		start(w)
		w.AddClass("pool")
		w.Wait(time.Minute)
		Expect(w.RequestsDuring(func() {
			looptest.Edit(w.Classes(), "pool", func(c *v1alpha1.MachineClass) { c.Finalizers = []string{api.FinalizerCleanup} })
			w.Wait(time.Hour)
		})).To(BeZero())
		Expect(w.Events()).To(HaveExactElements(
			looptest.Event("Warning ClassWarning MachineClass/pool", "nodeTemplate.instanceType"),
			looptest.Event("Normal ClassValid MachineClass/pool")))
	})

	DescribeTable("names the cause of a failed check", func(breakIt func(*looptest.World), reason, part string) {
		looptest.Run(func(w *looptest.World) {
			w.AddClass("pool")
			breakIt(w)
			start(w)
			w.Wait(10 * time.Minute)
			Expect(w.Events()).To(HaveEach(looptest.Event("Warning "+reason+" MachineClass/pool", part)))
		})
	},
		Entry("a bad value", func(w *looptest.World) { w.SetClass("pool", `"antiAffinity": "never ever"`) }, "ClassInvalid", "antiAffinity"),
		Entry("no Secret", (*looptest.World).DeleteSecret, "ClassInvalid", "secretRef"),
		Entry("a wrong password", func(w *looptest.World) { w.SetSecret(map[string]string{"password": "wrong"}) }, "LoginFailed", "password"),
		Entry("a VCD that is down", func(w *looptest.World) {
			Expect(w.VCD.AddFault(vcdsim.Fault{Effect: vcdsim.Drop})).To(Succeed())
		}, "VCDUnreachable", "vcd.example.com"),
	)

	looptest.It("checks again at once when the class or its Secret is edited", func(w *looptest.World) {
		start(w)
		w.AddClass("pool")
		w.Wait(time.Minute)
		w.SetClass("pool", `"antiAffinity": "preferred"`)
		w.Wait(time.Minute)
		w.SetSecret(map[string]string{"userData": "#!/bin/bash"})
		w.Wait(time.Minute)
		Expect(w.Events("ClassValid")).To(HaveLen(3))
	})

	looptest.It("counts a class as rejected, also after a restart, until VCD has what it lacked", func(w *looptest.World) {
		rejected := start(w)
		w.AddClass("pool", `"vAppTemplateName": "upcoming"`)
		w.Wait(time.Minute)
		Expect(rejected("pool")).To(MatchError(ContainSubstring("upcoming")))
		w.Restart()
		w.Wait(time.Minute)
		Expect(rejected("pool")).To(MatchError(spi.ErrInvalid))

		w.VCD.AddCatalog(vcdsim.Org, vcdsim.Catalog, "upcoming")
		w.Wait(15 * time.Minute)
		Expect(rejected("pool")).To(Succeed())
		Expect(w.Events("ClassValid")).To(HaveLen(1))
	})

	looptest.It("checks nothing during a freeze, and catches up afterwards", func(w *looptest.World) {
		w.Freeze()
		start(w)
		w.AddClass("pool")
		w.Wait(time.Hour)
		Expect(w.Events()).To(BeEmpty())
		w.Thaw()
		w.Wait(time.Minute)
		Expect(w.Events("ClassValid")).To(HaveLen(1))
	})

	looptest.It("announces a pause once, and goes on checking the class", func(w *looptest.World) {
		start(w)
		w.AddClass("pool")
		w.Pause("pool", time.Hour)
		w.SetClass("pool", `"vAppTemplateName": "absent"`)
		w.Wait(time.Minute)
		Expect(w.Events("Paused")).To(ConsistOf(looptest.Event("Warning Paused MachineClass/pool", "paused until")))
		Expect(w.Events("ClassInvalid")).NotTo(BeEmpty())
	})
})

var _ = Describe("A Machine that MCM would pass over in silence", func() {
	addMachine := func(w *looptest.World, name, providerID string) {
		machine := looptest.NewMachine(name, "pool")
		machine.Spec.ProviderID, machine.Finalizers = providerID, []string{library.MCMFinalizerName}
		looptest.Create(w.Machines(), machine)
	}

	looptest.It("is told once that its class is missing", func(w *looptest.World) {
		start(w)
		addMachine(w, "a", "")
		w.Wait(time.Minute)
		w.Restart()
		w.Wait(time.Minute)
		Expect(looptest.Get(w.Machines(), "a").Status.CurrentStatus.Phase).To(Equal(v1alpha1.MachineCrashLoopBackOff))
		Expect(w.Events()).To(ConsistOf(looptest.Event("Warning CreateFailed Machine/a", `there is no MachineClass "pool"`)))
	})

	looptest.It("is told nothing if its class arrives a moment later", func(w *looptest.World) {
		start(w)
		addMachine(w, "a", "")
		w.Wait(time.Second)
		w.AddClass("pool")
		w.Wait(time.Minute)
		Expect(w.Events("CreateFailed")).To(BeEmpty())
	})

	looptest.It("is told that the Secret has no user data, unless it has a VM already", func(w *looptest.World) {
		w.AddClass("pool")
		w.AddNodes("pool", "running")
		w.SetSecret(map[string]string{"userData": ""})
		start(w)
		addMachine(w, "a", "")
		w.Wait(time.Minute)
		Expect(w.Events("CreateFailed")).To(ConsistOf(looptest.Event("Warning CreateFailed Machine/a", "userData")))
	})

	looptest.It("can be deleted without its class only if it never had a VM", func(w *looptest.World) {
		start(w)
		addMachine(w, "mistyped", "")
		addMachine(w, "has-vm", "an-id")
		looptest.Delete(w.Machines(), "mistyped")
		looptest.Delete(w.Machines(), "has-vm")
		w.Wait(time.Minute)
		Expect(w.Store.CachedMachines()).To(ConsistOf(HaveField("Name", "has-vm")))
		Expect(w.Events("DeleteFailed")).To(HaveEach(looptest.Event("Warning DeleteFailed Machine/has-vm", "create it again")))
	})
})
