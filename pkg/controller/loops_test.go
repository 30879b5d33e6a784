package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clienttesting "k8s.io/client-go/testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/affinity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/capacity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/csr"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/inventory"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/lease"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/ownership"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/placement"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/safety"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/standby"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/vapp"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/volumes"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/waits"
)

// startIn builds the loops that the flags ask for, and runs them on the World's clusters.
func startIn(w *looptest.World, hasTarget bool, controllers ...string) *assembly {
	GinkgoHelper()
	options := NewOptions()
	options.vcd.Transport, options.mcm.Namespace, options.controllers = w.VCD.Transport(), looptest.Namespace, controllers
	fakes := &clients{machines: w.Clients.Machines, control: w.Clients.Control}
	if hasTarget {
		fakes.target, fakes.driverTarget = w.Clients.Target, w.Clients.Target
	}
	c := newController(options, fakes)
	c.metrics = w.Metrics
	a := c.newAssembly(w.Ctx, w.Recorder)
	a.addLoops()
	Expect(a.watchErr).NotTo(HaveOccurred())
	Expect(a.syncSeed(w.Ctx)).To(Succeed())
	if hasTarget {
		a.targetInformers.Start(w.Ctx.Done())
		a.targetInformers.WaitForCacheSync(w.Ctx.Done())
	}
	for _, l := range a.loops {
		go l.Run(w.Ctx)
	}
	if a.loops[safety.Name] == nil {
		// Only Run ends a queue's goroutine, and none may outlast the spec.
		context.AfterFunc(w.Ctx, func() { a.safety.Run(w.Ctx) })
	}
	return a
}

// shutGates returns the names of the gates, as the loops have been given them, that are shut for the class "pool".
func shutGates(a *assembly) (shut []string) {
	for name, gate := range map[string]queue.Gate{
		"class":            a.class.Frozen,
		"vapp":             a.loops[vapp.Name].(*vapp.Loop).Frozen,
		"lease":            a.loops[lease.Name].(*lease.Loop).Frozen,
		"inventory":        a.loops[inventory.Name].(*inventory.Loop).Frozen,
		"repair":           a.repair.Frozen,
		"repair: replace":  a.repair.Unreplaceable,
		"boot":             a.boot.Frozen,
		"boot: fail":       a.boot.FailingFrozen,
		"csr":              a.loops[csr.Name].(*csr.Loop).Frozen,
		"affinity":         a.loops[affinity.Name].(*affinity.Loop).Frozen,
		"placement":        a.loops[placement.Name].(*placement.Loop).Frozen,
		"standby":          a.loops[standby.Name].(*standby.Loop).Frozen,
		"capacity":         a.loops[capacity.Name].(*capacity.Loop).Frozen,
		"gpu":              a.gpu.ShootFrozen,
		"gpu: replace":     a.gpu.ReplacementFrozen,
		"volumes":          a.loops[volumes.Name].(*volumes.Loop).Frozen,
		"waits: VCD":       a.loops[waits.Name].(*waits.Loop).VCDFrozen,
		"waits: shoot":     a.loops[waits.Name].(*waits.Loop).ShootFrozen,
		"ownership":        a.loops[ownership.Name].(*ownership.Loop).Frozen,
		"ownership: marks": a.loops[ownership.Name].(*ownership.Loop).MarksFrozen,
	} {
		if gate("pool") != nil {
			shut = append(shut, name)
		}
	}
	return shut
}

var _ = Describe("The wiring of the loops", func() {
	refuse := func(clienttesting.Action) error { return errors.New("connection refused") }
	destructive := []string{"repair", "boot: fail", "gpu: replace", "ownership: marks"}

	DescribeTable("freezes exactly the work that must stop", func(cause func(*looptest.World), frozen []string) {
		looptest.Run(func(w *looptest.World) {
			w.AddClass("pool")
			a := startIn(w, true, "*")
			w.Wait(time.Minute)
			Expect(shutGates(a)).To(BeEmpty())
			cause(w)
			w.Wait(10 * time.Minute)
			Expect(shutGates(a)).To(ConsistOf(frozen))
		})
	},
		Entry("while the seed is down", func(w *looptest.World) { w.Seed.Fail(refuse) },
			append([]string{"class", "vapp", "csr", "affinity", "standby", "gpu", "volumes"}, destructive...)),
		Entry("while the shoot is down", func(w *looptest.World) { w.Target.Fail(refuse) },
			append([]string{"csr", "placement", "gpu", "volumes", "waits: shoot"}, destructive...)),
		Entry("while VCD is down", func(w *looptest.World) { Expect(w.VCD.AddFault(vcdsim.Fault{Effect: vcdsim.Drop})).To(Succeed()) },
			append([]string{"vapp", "lease", "inventory", "repair: replace", "boot", "csr", "affinity", "placement", "standby", "capacity", "volumes", "waits: VCD", "ownership"}, destructive...)),
		Entry("during a pause", func(w *looptest.World) { w.Pause("pool", time.Hour) },
			append([]string{"vapp", "repair: replace", "affinity", "standby"}, destructive...)),
		Entry("for a class with a bad value", func(w *looptest.World) { w.SetClass("pool", `"antiAffinity": "never ever"`) }, []string{"repair: replace"}),
		Entry("for a class whose template VCD lacks", func(w *looptest.World) { w.SetClass("pool", `"vAppTemplateName": "absent"`) }, []string{"repair: replace"}),
		Entry("for a class without a Secret", (*looptest.World).DeleteSecret, []string{"repair: replace"}),
	)

	looptest.It("holds replacements until VCD has answered the first probe", func(w *looptest.World) {
		Expect(w.VCD.AddFault(vcdsim.Fault{Effect: vcdsim.Stall})).To(Succeed())
		w.AddClass("pool")
		Expect(shutGates(startIn(w, true, "*"))).To(ConsistOf("repair: replace"))
	})

	looptest.It("obeys only a pause if the safety loop is switched off", func(w *looptest.World) {
		w.AddClass("pool")
		a := startIn(w, true, "-safety")
		Expect(a.loops).NotTo(HaveKey(safety.Name))
		Expect(shutGates(a)).To(BeEmpty())
		w.Pause("pool", time.Hour)
		Expect(shutGates(a)).To(ContainElements(destructive))
	})

	looptest.It("leaves out the loops that need a target cluster if there is none", func(w *looptest.World) {
		Expect(slices.Collect(maps.Keys(startIn(w, false, "*").loops))).To(ConsistOf(
			"safety", "class", "vapp", "lease", "inventory", "affinity", "standby", "capacity", "waits", "ownership", "endpoint", "drift"))
	})

	for _, name := range loopNames() {
		looptest.It("can run the "+name+" loop without any other", func(w *looptest.World) {
			a := startIn(w, true, name)
			Expect(a.loops).To(And(HaveLen(1), HaveKey(name)))
			w.AddClass("pool")
			w.AddNodes("pool", "a")
			w.Wait(2 * time.Minute)
			Expect(w.VM("a").Status).To(Equal("POWERED_ON"))
		})
	}

	looptest.It("tells each loop of the changes that it works on", func(w *looptest.World) {
		w.VCD.SetMaxLease(time.Hour)
		w.VCD.SetQuota(vcdsim.Quota{MemoryMiB: 5 * 2048})
		startIn(w, true, "*")
		w.AddClass("pool", `"antiAffinity": "preferred"`, `"standby": 1`)
		w.Wait(time.Minute)
		w.AddNodes("pool", "a", "b")
		w.AddDeployment("workers", "pool")
		w.Wait(2 * time.Minute)
		Expect(looptest.Get(w.Classes(), "pool").Finalizers).To(ConsistOf(api.FinalizerCleanup, api.FinalizerAffinity, api.FinalizerStandby))
		Expect(looptest.Get(w.Nodes(), "a").Labels).To(HaveKey(api.LabelVDC))
		Expect(w.Metric("mcm_vcd_capacity_machines")).To(ConsistOf(3.0))
		Expect(w.Metric("mcm_vcd_lease_remaining_seconds")).To(HaveLen(1))
		Expect(w.Metric("mcm_vcd_owner_clash_vms")).To(HaveLen(1))
		Expect(w.Events("ClassValid")).To(HaveLen(1))

		Expect(w.VCD.PowerOff("a")).To(Succeed())
		w.Wait(2 * time.Minute)
		Expect(w.Events("VMPowerChanged")).NotTo(BeEmpty())
	})
})
