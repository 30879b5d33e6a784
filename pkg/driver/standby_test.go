package driver_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// tend makes one pass of the standby loop.
func (w *world) tend(refill bool) (driver.Stock, error) {
	return w.driver.TendStandbys(w.ctx, w.cluster.CachedClasses()[0], w.secret, refill, func(text string) error {
		w.AnnotateClass(api.AnnotationStandbys, text)
		return nil
	})
}

// stock fills the class's stock, and returns it once queries show it.
func (w *world) stock(count int) []vcdsim.VM {
	GinkgoHelper()
	w.set(spec{"standby": count})
	Expect(w.tend(true)).To(Equal(driver.Stock{Ready: count, Wanted: count}))
	time.Sleep(2 * time.Minute)
	return w.standbys()
}

func (w *world) standbys() []vcdsim.VM {
	return slices.DeleteFunc(w.VMs(), func(vm vcdsim.VM) bool { return !strings.HasPrefix(vm.Name, "standby-") })
}

func (w *world) removeClass() error {
	w.class.DeletionTimestamp = new(metav1.Now())
	_, err := w.tend(false)
	return err
}

func idsOf(vms []vcdsim.VM) (ids []string) {
	for _, vm := range vms {
		ids = append(ids, vm.ID)
	}
	return ids
}

var _ = Describe("Standby VMs", func() {
	inBothLayouts("are sized, never booted and without user data, until Machines claim them", vcdsim.Config{}, func(w *world) {
		stock := w.stock(2)
		Expect(stock).To(HaveEach(And(HaveField("Boots", 0), HaveField("CPUs", 4), HaveField("DiskMiB", int64(50<<10)), HaveField("ExtraConfig", BeEmpty()))))

		Expect(together(names(3), w.create)).To(BeEmpty())
		Expect(w.Stats().Clones).To(Equal(3))
		Expect(idsOf(w.VMs())).To(And(HaveLen(3), ContainElements(idsOf(stock))))
		for _, name := range names(3) {
			w.expectNode(name)
			Expect(w.vm(name)).To(And(HaveField("ComputerName", name), HaveField("Description", ContainSubstring(name))))
		}

		Expect(w.stock(1)).To(HaveLen(1))
		Expect(together(names(3), w.delete)).To(BeEmpty())
		Expect(w.removeClass()).To(Succeed())
		w.expectNothingLeft()
		Expect(w.class.Annotations[api.AnnotationStandbys]).To(BeEmpty())
	})

	it("cost no request beyond the listing while they are in stock", func(w *world) {
		w.stock(3)
		before := w.Stats().Requests
		Expect(w.tend(true)).To(HaveField("Ready", 3))
		Expect(w.Stats().Requests - before).To(Equal(1))
	})

	it("are no orphans, until their class is gone", func(w *world) {
		standby := w.stock(1)[0]
		time.Sleep(time.Hour)
		orphan := &mcm.DeleteMachineRequest{MachineClass: w.class, Secret: w.secret, Machine: &v1alpha1.Machine{
			ObjectMeta: metav1.ObjectMeta{Name: standby.Name}, Spec: v1alpha1.MachineSpec{ProviderID: "vmware-cloud-director://" + standby.ID}}}
		w.class.Annotations = nil
		Expect(w.list()).To(BeEmpty())
		Expect(w.driver.DeleteMachine(w.ctx, orphan)).Error().To(failWith(codes.FailedPrecondition, "standby"))

		w.cluster.Classes = nil
		Expect(w.list()).To(HaveLen(1))
		time.Sleep(creationTimeout)
		Expect(w.driver.DeleteMachine(w.ctx, orphan)).Error().NotTo(HaveOccurred())
	})

	inBothLayouts("are found again when their class has lost its ledger", vcdsim.Config{}, func(w *world) {
		stock := w.stock(2)
		w.class.Annotations = nil
		Expect(w.stock(2)).To(Equal(stock))
		w.class.Annotations = nil
		Expect(w.removeClass()).To(Succeed())
		w.expectNothingLeft()
	})

	it("are replaced when template or hardware changes, and only then", func(w *world) {
		first := w.stock(1)
		w.set(spec{"zone": "b", "metadata": spec{"a": "b"}})
		Expect(w.stock(1)).To(Equal(first))

		w.set(spec{"ram": "16Gi"})
		Expect(w.create("worker")).To(Succeed())
		Expect(w.standbys()).To(Equal(first))
		second := w.stock(1)
		Expect(second).To(ConsistOf(HaveField("MemoryMiB", int64(16<<10))))

		w.RemoveTemplate(vcdsim.Catalog, vcdsim.Template)
		w.AddCatalog(vcdsim.Org, vcdsim.Catalog, vcdsim.Template)
		time.Sleep(10 * time.Minute)
		Expect(idsOf(w.stock(1))).NotTo(Equal(idsOf(second)))
	})

	it("stay, unrefilled, for a class that is not in use or has a mistake", func(w *world) {
		stock := w.stock(1)
		w.set(spec{"standby": 2})
		Expect(w.tend(false)).To(Equal(driver.Stock{Ready: 1, Wanted: 2}))
		w.set(spec{"standby": "two"})
		Expect(w.tend(true)).To(BeZero())
		Expect(w.standbys()).To(Equal(stock))
	})

	it("never return to stock once they have had power, even if their removal is cut short", func(w *world) {
		used := w.stock(1)[0]
		Expect(w.PowerOn(used.Name)).To(Succeed())
		w.fault(vcdsim.Fault{Method: "DELETE", Effect: vcdsim.Refuse, Status: 400})
		_, err := w.tend(true)
		Expect(err).To(HaveOccurred())
		Expect(w.vm(used.Name)).To(HaveField("Deployed", false))

		w.ClearFaults()
		w.restart()
		Expect(w.create("worker")).To(Succeed())
		Expect(append(idsOf(w.stock(1)), w.vm("worker").ID)).NotTo(ContainElement(used.ID))
	})

	It("are not claimed on the word of a lagging listing", func() {
		inWorld(vcdsim.Config{Switches: vcdsim.Switches{QueryLag: time.Minute}}, func(w *world) {
			stock := w.stock(2)
			Expect(w.PowerOn(stock[0].Name)).To(Succeed())
			Expect(w.create("first")).To(Succeed())
			w.cluster.StaleCache = true
			w.restart()
			Expect(w.create("second")).To(Succeed())
			Expect(w.vm("first").ID).To(Equal(stock[1].ID))
			Expect(w.vm("second").ID).NotTo(BeElementOf(idsOf(stock)))
		})
	})

	it("stay with the Machine that recorded its claim before a restart, which clones if the VM is lost", func(w *world) {
		stock := w.stock(2)
		w.fault(vcdsim.Fault{Method: "POST", Path: "metadata", Effect: vcdsim.Refuse, Status: 400})
		Expect(together([]string{"first", "second"}, w.create)).To(HaveLen(2))
		w.ClearFaults()
		w.restart()

		Expect(w.create("third")).To(Succeed())
		w.set(spec{"standby": 0})
		Expect(w.tend(true)).To(BeZero())
		Expect(w.standbys()).To(Equal(stock))

		Expect(w.Vanish(stock[0].Name)).To(Succeed())
		Expect(together([]string{"first", "second"}, w.create)).To(BeEmpty())
		Expect(idsOf(w.VMs())).To(And(HaveLen(3), ContainElement(stock[1].ID)))
	})

	it("go either to a Machine or away, whenever a claim meets a trim", func(w *world) {
		for i, name := range names(24) {
			w.stock(1)
			w.set(spec{"standby": 0})
			var both sync.WaitGroup
			both.Go(func() {
				defer GinkgoRecover()
				time.Sleep(time.Duration(i) * 100 * time.Millisecond)
				Expect(w.create(name)).To(Succeed())
			})
			time.Sleep(time.Second)
			Expect(w.tend(true)).Error().NotTo(HaveOccurred())
			both.Wait()
			w.expectNode(name)
			Expect(w.standbys()).To(BeEmpty())
		}
		Expect(w.Stats().Clones).To(And(BeNumerically(">", 24), BeNumerically("<", 48)), "each side has won")
	})

	it("are not refilled while a Machine is being made", func(w *world) {
		w.set(spec{"standby": 1})
		var create sync.WaitGroup
		create.Go(func() { _ = w.create("worker") })
		time.Sleep(10 * time.Second)
		Expect(w.tend(true)).To(Equal(driver.Stock{Wanted: 1, Short: true}))
		create.Wait()
		Expect(w.tend(true)).To(HaveField("Ready", 1))
	})

	inBothLayouts("give their quota back to a Machine of another shape, and leave it free", vcdsim.Config{}, func(w *world) {
		w.SetQuota(vcdsim.Quota{StorageMiB: 150 << 10})
		w.stock(3)
		w.set(spec{"vAppTemplateName": vcdsim.NextTemplate})
		Expect(w.create("worker")).To(Succeed())
		Expect(w.standbys()).To(HaveLen(2))
		w.set(spec{"vAppTemplateName": vcdsim.Template})
		Expect(w.tend(true)).To(Equal(driver.Stock{Ready: 2, Wanted: 3, Short: true}))

		time.Sleep(time.Hour)
		_, err := w.tend(true)
		Expect(err).To(MatchError(ContainSubstring("storage quota")))
		Expect(w.standbys()).To(HaveLen(2))
	})

	it("are kept when what is lacking is room to run", func(w *world) {
		w.SetQuota(vcdsim.Quota{CPUs: 1})
		w.stock(2)
		for range 2 {
			Expect(w.create("worker")).To(failWith(codes.ResourceExhausted))
		}
		Expect(w.VMs()).To(HaveLen(2))
	})

	it("are not claimed by a Machine that is too late to join", func(w *world) {
		w.machine("late")
		stock := w.stock(1)
		time.Sleep(creationTimeout)
		Expect(w.create("late")).To(failWith(codes.DeadlineExceeded))
		Expect(w.VMs()).To(Equal(stock))
	})

	it("are replaced once a claim has found them used, or somebody has renamed them", func(w *world) {
		stock := w.stock(2)
		Expect(errors.Join(w.PowerOn(stock[0].Name), w.PowerOff(stock[0].Name), w.Rename(stock[1].Name, "mine"))).To(Succeed())
		Expect(w.tend(false)).To(HaveField("Ready", 1))
		Expect(w.create("worker")).To(Succeed())
		w.stock(2)
		Expect(idsOf(w.VMs())).To(And(HaveLen(3), Not(ContainElement(BeElementOf(idsOf(stock))))))
	})
})
