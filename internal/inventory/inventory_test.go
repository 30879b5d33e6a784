package inventory_test

import (
	"errors"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/inventory"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

var _ = Describe("The states from a listing", func() {
	states := func(w *world, maxAge time.Duration) (map[string]instance.State, error) {
		return inventory.States(w.Ctx, w.View, w.Open(), maxAge)
	}

	it("cover the class's Machines that have a provider ID, and call a missing VM unknown", func(w *world) {
		w.Create("on", "off", "suspended", "missing", "large")
		w.Machine("pending")
		w.Edit("large", func(m *v1alpha1.Machine) { m.Spec.Class.Name = "large" })
		Expect(errors.Join(w.PowerOff("off"), w.Suspend("suspended"), w.Vanish("missing"))).To(Succeed())
		Expect(states(w, 0)).To(Equal(map[string]instance.State{"on": instance.On, "off": instance.Off, "suspended": instance.Suspended, "missing": instance.Unknown}))
	})

	it("come from each Machine's own VDC, or from the class's if it has lost its placement", func(w *world) {
		w.Create("earlier")
		w.Set(spec{"vdc": vcdsim.OtherVDC})
		w.Create("later")
		w.Edit("later", func(m *v1alpha1.Machine) { m.Annotations = nil })
		Expect(states(w, 0)).To(And(HaveLen(2), HaveEach(instance.On)))
	})

	it("are as old as the caller allows", func(w *world) {
		w.Create("worker")
		Expect(states(w, time.Hour)).To(ConsistOf(instance.On))
		Expect(w.PowerOff("worker")).To(Succeed())
		drivertest.Settle()
		Expect(states(w, time.Hour)).To(ConsistOf(instance.On))
		Expect(states(w, time.Second)).To(ConsistOf(instance.Off))
	})

	it("cost no request for a class without Machines", func(w *world) {
		Expect(states(w, 0)).To(BeEmpty())
		Expect(w.Stats().Requests).To(BeZero())
	})
})

var _ = it("The locations name the VDC, vApp and policy, and leave out a VM that is missing", func(w *world) {
	w.Set(spec{"placementPolicy": vcdsim.PlacementPolicy})
	w.Create("worker", "missing")
	Expect(w.Vanish("missing")).To(Succeed())
	Expect(inventory.Locations(w.Ctx, w.View, w.Open())).To(Equal(map[string]spi.Location{
		"worker": {VDC: vcdsim.VDC, VApp: drivertest.SharedVApp, PlacementPolicy: vcdsim.PlacementPolicy},
	}))
})

var _ = Describe("A listed VM", func() {
	const vmID, vAppID = "00000000-0000-4000-8000-000000000001", "00000000-0000-4000-8000-000000000002"
	listed := []spi.ListedVM{{ID: vmID, Name: "worker", VAppID: vAppID, VAppName: "Dev"}}
	placed := func(name, vApp, claimedID string) *v1alpha1.Machine {
		placement := record.NewPlacement(name, record.Site{VDCID: "vdc", VApp: vApp}, true)
		placement.VMID = claimedID
		return &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{api.AnnotationPlacement: placement.Encode()}}}
	}
	withID := func(name, providerID string) *v1alpha1.Machine {
		return &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.MachineSpec{ProviderID: providerID}}
	}

	DescribeTable("belongs to a Machine", func(machine *v1alpha1.Machine, want string) {
		Expect(inventory.MachineNames([]*v1alpha1.Machine{machine}, listed)[vmID]).To(Equal(want))
	},
		Entry("whose provider ID names it", withID("other", api.ProviderID(vmID)), "other"),
		Entry("of the fork whose provider ID names its vApp", withID("other", "fptcloud://"+vAppID), "other"),
		Entry("that is cloning it", placed("worker", "dev", ""), "worker"),
		Entry("that is claiming it", placed("other", "dev", vmID), "other"),
		Entry("not if that is placed in another vApp", placed("worker", "elsewhere", ""), ""),
		Entry("not if that only has its name", withID("worker", ""), ""),
	)
})

var _ = Describe("A direct read", func() {
	it("shows the state, the address and what the guest reports", func(w *world) {
		w.Create("worker")
		Expect(w.SetGuestInfo("worker", "postcustomization.join.status", "in_progress")).To(Succeed())
		Expect(inventory.Observe(w.Ctx, w.Scope("worker"))).To(Equal(inventory.Observation{
			State: instance.On, Address: w.VM("worker").NICs[0].IP, Phases: []string{"join: in_progress"},
		}))
	})

	it("says gone with proof, and gives an error without", func(w *world) {
		w.Create("worker")
		Expect(w.Vanish("worker")).To(Succeed())
		Expect(inventory.Observe(w.Ctx, w.Scope("worker"))).To(Equal(inventory.Observation{State: instance.Gone}))
		w.SetSecret("username", vcdsim.OtherUser, "password", vcdsim.OtherPassword)
		Expect(inventory.Observe(w.Ctx, w.Scope("worker"))).Error().To(drivertest.Mention("cannot prove"))
	})
})
