package clash_test

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clash"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

func syncMarks(w *world, mark bool) (clash.Clash, error) {
	return clash.Sync(w.Ctx, w.Instances, w.Class, w.Secret, 0, mark)
}

// upgradeWith makes the Machines without a cluster ID, and then gives the cluster one.
func upgradeWith(w *world, names ...string) {
	target := w.Target
	w.Restart(nil)
	w.Create(names...)
	w.Restart(target)
}

var _ = Describe("A clash", func() {
	it("counts the VMs of another cluster with this one's name, and names the ID to take over", func(w *world) {
		w.Create("worker")
		Expect(syncMarks(w, true)).To(BeZero())

		twin := w.Twin()
		twin.Set(spec{"vAppName": "twin"})
		twin.Create("twin-a", "twin-b")
		twin.Set(spec{"cluster": "renamed"})
		twin.Create("twin-c")
		Expect(syncMarks(w, true)).To(And(HaveField("VMs", 2), HaveField("Message", HaveSuffix("="+twin.Open().Self.ID+"/"+w.Open().Self.ID+"'"))))
	})

	it("is not judged without the cluster's identity", func(w *world) {
		w.Create("worker")
		w.LoseTarget()
		Expect(syncMarks(w, false)).Error().To(drivertest.Mention("the target cluster is down"))
	})
})

var _ = Describe("The cluster's ID", func() {
	it("goes to an older VM only if that is asked for, and its Machine has a Node and is to stay", func(w *world) {
		upgradeWith(w, "joined", "booting", "leaving")
		w.Join("joined")
		w.Join("leaving")
		w.Edit("leaving", func(m *v1alpha1.Machine) { m.DeletionTimestamp = new(metav1.Now()) })
		Expect(syncMarks(w, false)).To(BeZero())
		Expect(w.VMs()).To(HaveEach(HaveField("Metadata", Not(HaveKey(owner.KeyIdentity)))))

		Expect(syncMarks(w, true)).To(BeZero())
		Expect(w.VM("joined").Metadata).To(HaveKeyWithValue(owner.KeyIdentity, w.Open().Self.ID))
		Expect(w.VM("booting").Metadata).NotTo(HaveKey(owner.KeyIdentity))
		Expect(w.VM("leaving").Metadata).NotTo(HaveKey(owner.KeyIdentity))
	})

	it("goes to the other VMs though one cannot be marked", func(w *world) {
		upgradeWith(w, "a", "b")
		w.Join("a")
		w.Join("b")
		w.Fault(vcdsim.Fault{Method: "POST", Path: "/metadata", VM: "a", Effect: vcdsim.Refuse, Status: 400})
		Expect(syncMarks(w, true)).Error().To(drivertest.Mention(`Machine "a"`))
		Expect(w.VM("b").Metadata).To(HaveKey(owner.KeyIdentity))
	})

	it("never replaces another cluster's, though a Machine and a Node name the VM", func(w *world) {
		w.Create("worker")
		twin := w.Twin()
		twin.Restore(w, "worker")
		twin.Join("worker")
		Expect(syncMarks(twin, true)).To(HaveField("VMs", 1))
		Expect(w.VM("worker").Metadata).To(HaveKeyWithValue(owner.KeyIdentity, w.Open().Self.ID))
	})
})

var _ = it("A placement moves to VCD's new address only if its VM is seen there", func(w *world) {
	w.Create("worker", "missing")
	Expect(w.Vanish("missing")).To(Succeed())
	w.SetSecret("url", "new.example.com")
	Expect(syncMarks(w, true)).To(BeZero())
	Expect(w.Placement("worker").Host).To(Equal("https://new.example.com"))
	Expect(w.Placement("missing").Host).To(Equal("https://vcd.example.com"))
})

var _ = Describe("A presumed identity", func() {
	ownsListedVM := func(w *world) bool {
		class, listed := w.Open(), w.Listed()
		clash.PresumeIdentity(w.View, class, listed)
		return class.Owner().Tagged(listed[0].ID, listed[0].Metadata)
	}

	it("comes from a Machine's VM or a class's ledger, and from nothing else", func(w *world) {
		w.Create("worker")
		at := w.Placement("worker").Site
		w.Restart(nil)
		w.Edit("worker", func(m *v1alpha1.Machine) { m.Annotations = nil })
		Expect(ownsListedVM(w)).To(BeTrue())

		w.Forget("worker")
		Expect(ownsListedVM(w)).To(BeFalse())
		w.AnnotateClass(api.AnnotationVApps, record.EncodeVApps([]record.Site{at}))
		Expect(ownsListedVM(w)).To(BeTrue())
	})

	it("is not for a controller that knows its own", func(w *world) {
		w.Create("worker")
		twin := w.Twin()
		twin.Restore(w, "worker")
		Expect(ownsListedVM(twin)).To(BeFalse())
	})
})
