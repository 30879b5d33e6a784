package vapp_test

import (
	"errors"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vapp"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// syncLedger makes one pass for the class, saves its ledger, and returns the entries.
func syncLedger(w *world, class *v1alpha1.MachineClass) ([]record.Site, error) {
	text, err := vapp.SyncLedger(w.Ctx, w.Classes, class, w.Secret)
	metav1.SetMetaDataAnnotation(&class.ObjectMeta, api.AnnotationVApps, text)
	return drivertest.Must(record.VAppsOf(class)), err
}

// useOnce leaves the class with one entry in its ledger, and no Machine.
func useOnce(w *world) {
	GinkgoHelper()
	w.Create("worker")
	Expect(syncLedger(w, w.Class)).To(HaveLen(1))
	w.Delete("worker")
}

var _ = Describe("A class's ledger", func() {
	it("has one entry for a shared vApp, and one for all the single vApps of a VDC", func(w *world) {
		Expect(syncLedger(w, w.Class)).To(BeEmpty())
		w.Create("a", "b")
		w.Set(spec{"vAppName": nil})
		w.Create("c", "d")
		Expect(syncLedger(w, w.Class)).To(ConsistOf(HaveField("VApp", drivertest.SharedVApp), HaveField("VApp", "")))
	})

	it("keeps an empty vApp, at no request, until the class no longer names it", func(w *world) {
		useOnce(w)
		before := w.Stats().Requests
		Expect(syncLedger(w, w.Class)).To(HaveLen(1))
		Expect(w.Stats().Requests).To(Equal(before))

		w.Set(spec{"vAppName": "other"})
		Expect(syncLedger(w, w.Class)).To(BeEmpty())
		Expect(w.VApps()).To(BeEmpty())
	})

	it("keeps the entry while its vApp cannot be removed", func(w *world) {
		useOnce(w)
		w.Class.DeletionTimestamp = new(metav1.Now())
		w.Revoke(vcdsim.RightDelete)
		entries, err := syncLedger(w, w.Class)
		Expect(err).To(drivertest.Mention(`remove vApp "dev"`))
		Expect(entries).To(HaveLen(1))

		w.Grant(vcdsim.RightDelete)
		Expect(syncLedger(w, w.Class)).To(BeEmpty())
	})

	it("gains entries without a Secret, but loses none", func(w *world) {
		w.Create("worker")
		w.Secret.Data = nil
		Expect(syncLedger(w, w.Class)).To(HaveLen(1))
		w.Forget("worker")
		w.Class.DeletionTimestamp = new(metav1.Now())
		entries, err := syncLedger(w, w.Class)
		Expect(err).To(drivertest.Mention("is invalid"))
		Expect(entries).To(HaveLen(1))
	})

	it("lets go of a vApp that another class names only once that class has the entry", func(w *world) {
		useOnce(w)
		next := w.Class.DeepCopy()
		next.Name, next.Annotations = "next", nil
		w.Cluster.Classes = append(w.Cluster.Classes, next)
		w.Class.DeletionTimestamp = new(metav1.Now())
		Expect(syncLedger(w, w.Class)).To(HaveLen(1))
		Expect(syncLedger(w, next)).To(HaveLen(1))
		Expect(syncLedger(w, w.Class)).To(BeEmpty())
		Expect(w.VApps()).To(HaveLen(1))
	})

	it("follows its Machines to VCD's new address", func(w *world) {
		w.Create("worker")
		Expect(syncLedger(w, w.Class)).To(HaveLen(1))
		w.SetSecret("url", "new.example.com")
		Expect(w.Scope("worker").FollowAddress(w.Ctx)).To(Succeed())
		Expect(syncLedger(w, w.Class)).To(ConsistOf(HaveField("Host", "https://new.example.com")))
	})

	it("is emptied in a copy of the class, which removes nothing", func(w *world) {
		useOnce(w)
		twin := w.Twin()
		w.Class.DeepCopyInto(twin.Class)
		twin.Class.DeletionTimestamp = new(metav1.Now())
		Expect(syncLedger(twin, twin.Class)).To(BeEmpty())
		Expect(w.VApps()).To(HaveLen(1))
	})

	it("is returned as it is if it cannot be read, or the cluster's identity cannot", func(w *world) {
		useOnce(w)
		w.LoseTarget()
		for _, ledger := range []string{w.Class.Annotations[api.AnnotationVApps], "edited"} {
			w.AnnotateClass(api.AnnotationVApps, ledger)
			text, err := vapp.SyncLedger(w.Ctx, w.Classes, w.Class, w.Secret)
			Expect(err).To(HaveOccurred())
			Expect(text).To(Equal(ledger))
		}
	})
})

var _ = Describe("The sweep of single vApps", func() {
	// leaveEmpty gives each Machine a vApp of its own, whose VM somebody then deletes.
	leaveEmpty := func(w *world, names ...string) {
		GinkgoHelper()
		w.Set(spec{"vAppName": nil})
		w.Create(names...)
		for _, name := range names {
			Expect(w.Vanish(name)).To(Succeed())
		}
	}
	sweep := func(w *world) error { return vapp.Sweep(w.Ctx, w.View, w.Open()) }

	it("removes only the empty ones that this cluster has made and whose Machine is gone", func(w *world) {
		leaveEmpty(w, "lost", "present")
		leaveEmpty(w.Twin(), "twin")
		w.Create("orphan")
		w.Forget("lost")
		w.Forget("orphan")
		Expect(sweep(w)).To(Succeed())
		Expect(w.VApps()).To(ConsistOf(HaveField("Name", HavePrefix("present-")), HaveField("Name", HavePrefix("twin-")), HaveField("Name", HavePrefix("orphan-"))))
	})

	it("takes only the API server's word that a Machine is gone", func(w *world) {
		leaveEmpty(w, "worker")
		w.Cluster.StaleCache = true
		Expect(sweep(w)).To(Succeed())
		w.Forget("worker")
		w.Cluster.Down = errors.New("no route")
		Expect(sweep(w)).To(Succeed())
		Expect(w.VApps()).To(HaveLen(1))
	})

	it("reports those that still hold a VM", func(w *world) {
		w.Set(spec{"vAppName": nil})
		w.Create("orphan")
		w.Forget("orphan")
		class, name := w.Open(), w.VM("orphan").VApp
		Expect(vapp.RemoveSingles(w.Ctx, w.View, class.VCD, class.Owner(), w.VDCID(), []string{name, "other"})).To(ConsistOf(HaveField("Name", name)))
	})
})
