package standby_test

import (
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/standby"
)

func TestStandby(t *testing.T) { looptest.RunSpecs(t, "The standby loop") }

const (
	gauge = "mcm_vcd_standby_vms"
	// synced is long enough for a pass that sees a new listing.
	synced = 3 * looptest.Period
)

func start(w *looptest.World) {
	w.Start(func() {
		l := standby.New(standby.Config{
			Store: w.Store, Driver: w.Driver, Deployments: w.Informers.Deployments.Lister(),
			Period: looptest.Period, Frozen: w.FrozenOrPaused, Metrics: w.Metrics,
		})
		looptest.Watch(w.Informers.Classes, l.ClassChanged)
		looptest.Watch(w.Informers.Secrets, l.SecretChanged)
		looptest.Watch(w.Informers.Deployments, l.DeploymentChanged)
		looptest.Watch(w.Informers.Machines, l.MachineChanged)
		w.Go(l.Run)
	})
}

// startWithStandbys leaves the class "pool" with two standbys.
func startWithStandbys(w *looptest.World) {
	GinkgoHelper()
	start(w)
	w.AddClass("pool", `"standby": 2`)
	w.AddDeployment("workers", "pool")
	w.Wait(synced)
	Expect(w.VCD.VMs()).To(HaveLen(2))
}

var _ = Describe("The standby loop", func() {
	twoReady := map[string]float64{"class=pool,state=ready": 2, "class=pool,state=wanted": 2}

	looptest.It("makes standbys only for a class that a MachineDeployment uses", func(w *looptest.World) {
		start(w)
		w.AddClass("pool", `"standby": 2`)
		w.Wait(synced)
		Expect(w.VCD.VMs()).To(BeEmpty())

		w.AddDeployment("workers", "pool")
		w.Wait(synced)
		Expect(w.VCD.VMs()).To(HaveEach(HaveField("Status", "POWERED_OFF")))
		Expect(record.StandbysOf(looptest.Get(w.Classes(), "pool"))).To(HaveLen(2))
		Expect(w.Metric(gauge)).To(Equal(twoReady))
	})

	looptest.It("replaces a standby that a Machine has claimed", func(w *looptest.World) {
		startWithStandbys(w)
		w.AddNodes("pool", "a")
		w.Wait(synced)
		Expect(w.Events("VMClaimed")).To(HaveLen(1))
		Expect(w.VCD.VMs()).To(HaveLen(3))
		Expect(w.Metric(gauge)).To(Equal(twoReady))
	})

	looptest.It("makes no more after a restart", func(w *looptest.World) {
		startWithStandbys(w)
		w.Restart()
		w.Wait(synced)
		Expect(w.VCD.Stats().Clones).To(Equal(2))
		Expect(w.Metric(gauge)).To(Equal(twoReady))
	})

	DescribeTable("holds a deleted class, and removes its standbys only after", func(hinder, end func(*looptest.World)) {
		looptest.Run(func(w *looptest.World) {
			startWithStandbys(w)
			hinder(w)
			looptest.Delete(w.Classes(), "pool")
			w.Wait(10 * time.Minute)
			Expect(w.VCD.VMs()).To(HaveLen(2))
			Expect(looptest.Get(w.Classes(), "pool")).To(HaveField("Finalizers", ConsistOf(api.FinalizerStandby)))
			end(w)
			w.Wait(synced)
			Expect(w.VCD.VMs()).To(BeEmpty())
			Expect(looptest.Get(w.Classes(), "pool")).To(BeNil())
			Expect(w.Metric(gauge)).To(BeEmpty())
		})
	},
		Entry("a freeze", (*looptest.World).Freeze, (*looptest.World).Thaw),
		Entry("a pause", func(w *looptest.World) { w.Pause("pool", time.Hour) }, func(w *looptest.World) { w.Wait(time.Hour) }),
		Entry("a restart", (*looptest.World).Stop, (*looptest.World).Restart),
		Entry("the return of its Secret", (*looptest.World).DeleteSecret, func(w *looptest.World) {
			Expect(w.Events("StandbyFailed")).To(HaveEach(looptest.Event("Warning StandbyFailed MachineClass/pool", "secretRef")))
			w.SetSecret(nil)
		}),
	)

	looptest.It("lets an operator release a class during a freeze", func(w *looptest.World) {
		startWithStandbys(w)
		w.Freeze()
		looptest.Delete(w.Classes(), "pool")
		looptest.Edit(w.Classes(), "pool", func(class *v1alpha1.MachineClass) { delete(class.Annotations, api.AnnotationStandbys) })
		Expect(looptest.Get(w.Classes(), "pool")).To(BeNil())
	})

	looptest.It("neither makes nor removes a standby while the class is invalid", func(w *looptest.World) {
		startWithStandbys(w)
		before := w.VCD.VMs()
		w.SetClass("pool", `"standby": "many"`)
		w.Wait(10 * time.Minute)
		Expect(w.VCD.VMs()).To(Equal(before))
		Expect(w.Events("StandbyFailed")).To(BeEmpty())
	})

	looptest.It("warns when VCD refuses to make a standby", func(w *looptest.World) {
		w.VCD.Revoke(vcdsim.RightCreate)
		start(w)
		w.AddClass("pool", `"standby": 1`)
		w.AddDeployment("workers", "pool")
		w.Wait(synced)
		Expect(w.Events("StandbyFailed")).NotTo(BeEmpty())
		Expect(w.Metric(gauge)).To(HaveKeyWithValue("class=pool,state=ready", 0.0))
	})

	looptest.It("reports each change in whether a VM that was handed over fits, and only once", func(w *looptest.World) {
		vm, err := w.VCD.AddVM(vcdsim.VM{Name: "spare", VApp: "pool", Status: "POWERED_ON", Deployed: true, NICs: []vcdsim.NIC{{Network: vcdsim.Network, Mode: "POOL"}}})
		Expect(err).NotTo(HaveOccurred())
		offer := func(entry string) {
			Expect(w.VCD.Tag("spare", owner.KeyHandOver, entry)).To(Succeed())
			w.Wait(20 * time.Minute)
		}
		start(w)
		w.AddClass("pool")
		w.AddDeployment("workers", "pool")
		offer("shoot/c/workers/" + vm.ID)
		Expect(w.VCD.PowerOff("spare")).To(Succeed())
		w.Wait(20 * time.Minute)
		offer("withdrawn")
		offer("shoot/c/workers/" + vm.ID)

		accepted := looptest.Event("Normal HandOverAccepted MachineClass/pool", `"spare"`)
		Expect(w.Events()).To(HaveExactElements(looptest.Event("Warning HandOverRefused MachineClass/pool", `"spare"`, "powered on"), accepted, accepted))
	})
})
