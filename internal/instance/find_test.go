package instance_test

import (
	"errors"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/absence"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// deleteAsMachine takes the steps of a Machine's deletion.
func deleteAsMachine(w *world, name string) {
	GinkgoHelper()
	scope := w.Scope(name)
	wasSaved := scope.Placement != nil
	vms := drivertest.Must(scope.FindAll(w.Ctx))
	Expect(scope.SavePlacementOf(w.Ctx, vms, wasSaved)).To(Succeed())
	Expect(scope.Delete(w.Ctx, vms)).To(Succeed())
}

var _ = Describe("Finding a Machine's VM", func() {
	it("needs no request for a Machine that was never placed", func(w *world) {
		Expect(w.Scope("worker").Find(w.Ctx)).Error().To(MatchError(absence.ErrGone))
		Expect(w.Scope("worker").FindAll(w.Ctx)).To(BeEmpty())
		Expect(w.Stats().Requests).To(BeZero())
	})

	it("skips a failed clone, unless all VMs are asked for", func(w *world) {
		scope := place(w, "worker")
		drivertest.Must(w.AddVM(vcdsim.VM{Name: "worker", VApp: drivertest.SharedVApp, Description: scope.Owner().VMMark("worker"), Status: "FAILED_CREATION"}))
		Expect(scope.Find(w.Ctx)).Error().To(MatchError(absence.ErrGone))
		Expect(scope.FindAll(w.Ctx)).To(HaveLen(1))
	})

	it("by its provider ID costs one request, and works after a rename", func(w *world) {
		w.Create("worker")
		scope := w.Scope("worker")
		drivertest.Must(scope.Class.VCD.Login(w.Ctx))
		before := w.Stats().Requests
		vm := drivertest.Must(scope.FindByProviderID(w.Ctx))
		Expect(w.Stats().Requests - before).To(Equal(1))

		Expect(w.Rename("worker", "renamed")).To(Succeed())
		Expect(scope.FindByProviderID(w.Ctx)).To(HaveField("ID", vm.ID))
	})

	it("refuses the VM of another Machine, or of another cluster", func(w *world) {
		w.Create("worker")
		w.Edit("other", func(m *v1alpha1.Machine) { m.Spec.ProviderID = w.Cluster.Machines["worker"].Spec.ProviderID })
		Expect(w.Scope("other").Find(w.Ctx)).Error().To(drivertest.FailWith(codes.FailedPrecondition, "not marked as this Machine's"))

		twin := w.Twin()
		twin.Restore(w, "worker")
		Expect(twin.Scope("worker").Find(w.Ctx)).Error().To(drivertest.FailWith(codes.FailedPrecondition, "another cluster has made", "take-over"))
	})

	it("counts a claimed VM as the Machine's only once it is tagged", func(w *world) {
		spare := drivertest.Must(w.AddVM(vcdsim.VM{Name: "spare", VApp: drivertest.SharedVApp}))
		scope := place(w, "worker")
		scope.Placement.VMID = drivertest.UUID(spare.ID)
		Expect(scope.Find(w.Ctx)).Error().To(MatchError(absence.ErrGone))
		Expect(scope.DeleteAll(w.Ctx)).To(Succeed())

		vm, _, err := scope.ReadClaim(w.Ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(vm.Tagged).To(BeFalse())
		Expect(scope.Mark(w.Ctx, vm.VM, map[string]string{})).To(Succeed())
		Expect(scope.Find(w.Ctx)).To(HaveField("Name", "spare"))
	})

	Describe("that the fork has made", func() {
		addForkVM := func(w *world, created time.Time) {
			vm := drivertest.Must(w.AddVM(vcdsim.VM{Name: "old", Status: "POWERED_ON", Created: created}))
			w.Edit("old", func(m *v1alpha1.Machine) { m.Spec.ProviderID = "fptcloud://" + drivertest.UUID(vm.ID) })
		}

		it("keeps its provider ID, and leaves no step to do", func(w *world) {
			addForkVM(w, time.Now())
			scope := w.Scope("old")
			vm := drivertest.Must(scope.Find(w.Ctx))
			Expect(scope.ProviderID(vm)).To(HavePrefix("fptcloud://"))
			Expect(scope.Provisioned(vm)).To(BeTrue())
		})

		it("needs the Node's word if the VM is older than the Machine", func(w *world) {
			addForkVM(w, time.Now().Add(-time.Hour))
			Expect(w.Scope("old").Find(w.Ctx)).Error().To(drivertest.FailWith(codes.FailedPrecondition, "older than the Machine"))
			w.Join("old")
			Expect(w.Scope("old").Find(w.Ctx)).To(HaveField("Name", "old"))
		})
	})
})

var _ = Describe("Deleting", func() {
	it("all that was made for a Machine takes its own vApp too, but not a shared one", func(w *world) {
		shared, _ := clone(w, "shared")
		w.Set(spec{"vAppName": nil})
		single, _ := clone(w, "single")
		Expect(errors.Join(shared.DeleteAll(w.Ctx), single.DeleteAll(w.Ctx))).To(Succeed())
		Expect(w.VMs()).To(BeEmpty())
		Expect(w.VApps()).To(ConsistOf(HaveField("Name", drivertest.SharedVApp)))
	})

	it("a VM succeeds if somebody else was quicker, but not if VCD only refuses", func(w *world) {
		scope, vm := clone(w, "worker")
		w.Refuse("/vApp/vm-", 403)
		Expect(scope.Delete(w.Ctx, []*instance.VM{vm})).To(drivertest.Mention(`delete VM "worker"`, "is still in vApp"))

		w.ClearFaults()
		Expect(w.Vanish("worker")).To(Succeed())
		Expect(scope.Delete(w.Ctx, []*instance.VM{vm})).To(Succeed())
	})

	it("restores a lost placement first, so that a repeated delete can prove the VM gone", func(w *world) {
		w.Create("worker")
		w.Edit("worker", func(m *v1alpha1.Machine) { m.Annotations = nil })
		w.Set(spec{"vAppName": "other"})
		deleteAsMachine(w, "worker")
		Expect(w.VMs()).To(BeEmpty())
		Expect(w.Placement("worker")).To(And(HaveField("VApp", drivertest.SharedVApp), HaveField("Shared", true)))
		deleteAsMachine(w, "worker")
	})
})

var _ = it("The scope of a standby reports on its class, and its clone can wait for any Machine's", func(w *world) {
	class := w.Open()
	scope := w.Instances.StandbyScope(class, *drivertest.Must(class.NewPlacement(w.Ctx, "standby-a")))
	Expect(w.Instances.CloneDeadline(scope.Machine)).To(BeTemporally(">", w.Instances.JoinDeadline(w.Machine("worker"))))
	Expect(scope.Clone(w.Ctx)).To(HaveField("Name", "standby-a"))
	Expect(w.Cluster.Progress).To(HaveEach(ContainSubstring(": Standby standby-a: ")))
})
