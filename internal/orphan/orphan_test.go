package orphan_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/orphan"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/standby"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const grace = drivertest.CreationTimeout

func newSweeper(w *world) *orphan.Sweeper {
	return &orphan.Sweeper{Cluster: w.View, Standbys: standby.NewManager(w.Instances, func() time.Duration { return 0 }), GracePeriod: grace, MaxOrphans: 2}
}

func providerID(w *world, vmName string) string {
	return api.ProviderID(drivertest.UUID(w.VM(vmName).ID))
}

func deleteOrphan(w *world, sweeper *orphan.Sweeper, name string) error {
	return sweeper.Delete(w.Ctx, w.Open(), name, providerID(w, name))
}

// lose makes a VM for each name, lets it grow older than the grace period, and then loses its Machine.
func lose(w *world, names ...string) {
	w.Create(names...)
	time.Sleep(grace)
	for _, name := range names {
		w.Forget(name)
	}
}

// addOthers adds the VMs that a sweep must not touch: a standby, a copy, an offer, a stranger's and another cluster's.
func addOthers(w *world) {
	GinkgoHelper()
	w.FillStandbys(1)
	drivertest.Must(w.CopyVM("worker", "copy", drivertest.SharedVApp))
	drivertest.Must(w.AddVM(vcdsim.VM{Name: "bastion", VApp: drivertest.SharedVApp}))
	drivertest.Must(w.AddVM(vcdsim.VM{Name: "prepared", Metadata: map[string]string{owner.KeyHandOver: drivertest.Namespace + "/dev/pool/id"}}))
	twin := w.Twin()
	twin.Set(spec{"vAppName": "twin"})
	twin.Create("twin")
}

var _ = Describe("The list for MCM's sweep", func() {
	it("has the cluster's workers and orphans, by the names of their Machines, and no other VM", func(w *world) {
		w.Create("worker")
		lose(w, "lost")
		Expect(w.Rename("lost", "renamed")).To(Succeed())
		addOthers(w)
		Expect(newSweeper(w).List(w.Ctx, w.Open())).To(Equal(map[string]string{providerID(w, "worker"): "worker", providerID(w, "renamed"): "lost"}))
	})

	it("takes one listing for all classes, even if that takes longer than a listing may be old", func(w *world) {
		w.Create("worker")
		for i := range 80 {
			drivertest.Must(w.AddVM(vcdsim.VM{Name: fmt.Sprint("stranger", i), VApp: "others"}))
		}
		w.SetMaxPageSize(1)
		time.Sleep(time.Minute)
		sweeper, began := newSweeper(w), time.Now()
		Expect(sweeper.List(w.Ctx, w.Open())).To(HaveLen(1))
		Expect(time.Since(began)).To(BeNumerically(">", owner.RecentListing))

		before := w.Stats().Requests
		Expect(sweeper.List(w.Ctx, w.Open())).To(HaveLen(1))
		Expect(w.Stats().Requests).To(Equal(before))
	})

	it("has an untagged clone only once its Machine is gone", func(w *world) {
		drivertest.Must(w.AddVM(vcdsim.VM{Name: "worker", VApp: drivertest.SharedVApp, Description: w.Scope("worker").Owner().VMMark("worker")}))
		Expect(newSweeper(w).List(w.Ctx, w.Open())).To(BeEmpty())
		w.Forget("worker")
		Expect(newSweeper(w).List(w.Ctx, w.Open())).To(ConsistOf("worker"))
	})

	it("has as many orphans as may be deleted, but none of one more", func(w *world) {
		w.Create("worker", "c")
		lose(w, "a", "b")
		sweeper := newSweeper(w)
		Expect(sweeper.List(w.Ctx, w.Open())).To(HaveLen(4))
		Expect(w.Cluster.Events).To(BeEmpty())

		w.Forget("c")
		Expect(sweeper.List(w.Ctx, w.Open())).To(ConsistOf("worker"))
		Expect(w.Cluster.Events).To(ConsistOf(HavePrefix("TooManyOrphans: 3 VMs")))
	})
})

var _ = Describe("An orphan", func() {
	beSpared := func(reason string) types.GomegaMatcher { return drivertest.FailWith(codes.FailedPrecondition, reason) }
	const tooSoon = "not yet been without a Machine"

	it("goes with its own vApp when the grace period has passed since it was first listed", func(w *world) {
		w.Set(spec{"vAppName": nil})
		lose(w, "lost")
		sweeper := newSweeper(w)
		Expect(sweeper.List(w.Ctx, w.Open())).To(HaveLen(1))
		time.Sleep(grace - time.Minute)
		Expect(deleteOrphan(w, sweeper, "lost")).To(beSpared(tooSoon))

		time.Sleep(time.Minute)
		Expect(deleteOrphan(w, newSweeper(w), "lost")).To(beSpared(tooSoon), "a restart begins the wait again")
		Expect(deleteOrphan(w, sweeper, "lost")).To(Succeed())
		Expect(w.VApps()).To(BeEmpty())
	})

	it("gets the whole grace period again if its Machine was back in between", func(w *world) {
		lose(w, "lost")
		sweeper := newSweeper(w)
		Expect(sweeper.List(w.Ctx, w.Open())).To(HaveLen(1))
		time.Sleep(grace)
		w.Machine("lost")
		Expect(sweeper.List(w.Ctx, w.Open())).To(HaveLen(1))
		w.Forget("lost")
		Expect(deleteOrphan(w, sweeper, "lost")).To(beSpared(tooSoon))
	})

	it("goes though a Machine and a Ready Node have its name, if they name another VM", func(w *world) {
		lose(w, "lost")
		w.Create("successor")
		w.Edit("lost", func(m *v1alpha1.Machine) { m.Spec.ProviderID = providerID(w, "successor") })
		w.Join("lost")
		w.Cluster.Nodes["lost"].Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		sweeper := newSweeper(w)
		Expect(sweeper.List(w.Ctx, w.Open())).To(HaveLen(2))
		time.Sleep(grace)
		Expect(deleteOrphan(w, sweeper, "lost")).To(Succeed())
		Expect(w.VMs()).To(ConsistOf(HaveField("Name", "successor")))
	})

	it("is not just any VM that MCM names", func(w *world) {
		w.Create("worker")
		addOthers(w)
		time.Sleep(grace)
		sweeper, before := newSweeper(w), w.VMs()
		sweeper.GracePeriod = 0
		for _, vm := range before {
			Expect(deleteOrphan(w, sweeper, vm.Name)).To(beSpared("is not deleted as an orphan"), vm.Name)
		}
		Expect(sweeper.Delete(w.Ctx, w.Open(), "worker", "fptcloud://"+w.VM("worker").ID)).To(beSpared("not this provider's"))
		Expect(w.VMs()).To(Equal(before))
	})
})

var _ = Describe("A survey", func() {
	roles := func(w *world) map[string]orphan.Role {
		GinkgoHelper()
		byName := map[string]orphan.Role{}
		for _, vm := range drivertest.Must(newSweeper(w).Survey(w.Ctx, w.Open())) {
			name, _, _ := strings.Cut(vm.Name, "-")
			byName[name] = vm.Role
		}
		return byName
	}

	it("gives each VM its role, with or without the cluster's identity, and leaves out strangers", func(w *world) {
		w.Create("worker")
		lose(w, "lost")
		addOthers(w)
		want := map[string]orphan.Role{
			"worker": orphan.RoleWorker, "lost": orphan.RoleOrphan, "standby": orphan.RoleStandby, "prepared": orphan.RoleHandedOver, "twin": orphan.RoleLookalike,
		}
		Expect(roles(w)).To(Equal(want))
		w.Restart(nil)
		Expect(roles(w)).To(Equal(want))
	})

	it("from files alone shows every VM with the owner's name as the cluster's", func(w *world) {
		lose(w, "lost")
		w.Restart(nil)
		Expect(roles(w)).To(Equal(map[string]orphan.Role{"lost": orphan.RoleOrphan}))
	})
})
