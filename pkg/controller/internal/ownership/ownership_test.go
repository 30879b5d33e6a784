package ownership_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/ownership"
)

func TestOwnership(t *testing.T) { looptest.RunSpecs(t, "The ownership loop") }

const (
	gauge = "mcm_vcd_owner_clash_vms"
	// noticed is long enough for a listing that is newer than a change.
	noticed = 4 * looptest.Period
)

// start runs the loop with the class "pool" and the nodes "a" and "b".
func start(w *looptest.World) {
	w.AddClass("pool")
	w.AddNodes("pool", "a", "b")
	w.Recorder.Clear()
	w.Start(func() {
		l := ownership.New(ownership.Config{
			Store: w.Store, Driver: w.Driver, InventoryPeriod: looptest.Period, Frozen: w.Frozen, MarksFrozen: w.FrozenOrPaused, Metrics: w.Metrics,
		})
		looptest.Watch(w.Informers.Classes, l.ClassChanged)
		looptest.Watch(w.Informers.Secrets, l.SecretChanged)
		w.Go(l.Run)
	})
	w.Wait(noticed)
}

// addForeignVM adds a VM of another cluster that has the same namespace and name as this one.
func addForeignVM(w *looptest.World, name string) {
	GinkgoHelper()
	vm, err := w.VCD.AddVM(vcdsim.VM{Name: name, Metadata: w.VM("a").Metadata})
	Expect(err).NotTo(HaveOccurred())
	id, _ := api.ParseProviderID(vm.ID)
	for key, value := range map[string]string{owner.KeyVMID: id, owner.KeyMachine: name, owner.KeyIdentity: "0123456789abcdef"} {
		Expect(w.VCD.Tag(name, key, value)).To(Succeed())
	}
}

// takeOver makes the cluster the heir of an earlier one, which has made the VMs "a" and "b". It returns the cluster's own ID.
func takeOver(w *looptest.World) string {
	GinkgoHelper()
	const earlier = "fedcba9876543210"
	own := w.VM("a").Metadata[owner.KeyIdentity]
	looptest.Edit(w.TargetClient().CoreV1().Secrets(metav1.NamespaceSystem), "vcd-cluster-identity", func(secret *corev1.Secret) {
		secret.Annotations[api.Prefix+"take-over"] = earlier + "/" + own
	})
	for _, name := range []string{"a", "b"} {
		Expect(w.VCD.Tag(name, owner.KeyIdentity, earlier)).To(Succeed())
	}
	// Only a Node can prove that a VM is this cluster's, and that of "b" does not.
	looptest.Edit(w.Nodes(), "a", func(node *corev1.Node) { node.Spec.ProviderID = looptest.Get(w.Machines(), "a").Spec.ProviderID })
	return own
}

var _ = Describe("The ownership loop", func() {
	clash := looptest.Event("Warning OwnerClash MachineClass/pool", `"foreign"`)

	looptest.It("reports another cluster's VMs every half hour, however that cluster scales", func(w *looptest.World) {
		start(w)
		Expect(w.Metric(gauge)).To(Equal(map[string]float64{"class=pool": 0}))
		addForeignVM(w, "foreign")
		w.Wait(noticed)
		addForeignVM(w, "further")
		w.Wait(20 * time.Minute)
		Expect(w.Events()).To(ConsistOf(clash))
		Expect(w.Metric(gauge)).To(Equal(map[string]float64{"class=pool": 2}))
		w.Wait(15 * time.Minute)
		Expect(w.Events()).To(HaveLen(2))
	})

	looptest.It("reports at once a clash that has ended and come back", func(w *looptest.World) {
		start(w)
		for range 2 {
			addForeignVM(w, "foreign")
			w.Wait(noticed)
			Expect(w.VCD.Vanish("foreign")).To(Succeed())
			w.Wait(noticed)
		}
		Expect(w.Events()).To(ConsistOf(clash, clash))
	})

	DescribeTable("still reports a clash", func(change func(*looptest.World)) {
		looptest.Run(func(w *looptest.World) {
			start(w)
			change(w)
			addForeignVM(w, "foreign")
			w.Wait(noticed)
			Expect(w.Events()).To(ConsistOf(clash))
		})
	},
		Entry("during a pause", func(w *looptest.World) { w.Pause("pool", time.Hour) }),
		Entry("with an invalid class", func(w *looptest.World) { w.SetClass("pool", `"antiAffinity": "never ever"`) }),
		Entry("after a restart", (*looptest.World).Restart),
	)

	DescribeTable("keeps its last count, and asks nothing of VCD", func(hinder func(*looptest.World)) {
		looptest.Run(func(w *looptest.World) {
			start(w)
			addForeignVM(w, "foreign")
			w.Wait(noticed)
			hinder(w)
			Expect(w.RequestsDuring(func() { w.Wait(time.Hour) })).To(BeZero())
			Expect(w.Metric(gauge)).To(Equal(map[string]float64{"class=pool": 1}))
		})
	},
		Entry("during a freeze", (*looptest.World).Freeze),
		Entry("without a Secret", (*looptest.World).DeleteSecret),
	)

	looptest.It("gives the cluster's ID to the older VMs of its Nodes, but not during a pause", func(w *looptest.World) {
		start(w)
		w.Pause("pool", time.Hour)
		own := takeOver(w)
		w.Wait(59 * time.Minute)
		Expect(w.VM("a").Metadata[owner.KeyIdentity]).NotTo(Equal(own))
		w.Wait(time.Minute + noticed)
		Expect(w.VM("a").Metadata[owner.KeyIdentity]).To(Equal(own))
		Expect(w.VM("b").Metadata[owner.KeyIdentity]).NotTo(Equal(own))
	})

	looptest.It("drops the gauge of a class that has gone", func(w *looptest.World) {
		start(w)
		looptest.Delete(w.Classes(), "pool")
		Expect(w.Metric(gauge)).To(BeEmpty())
	})
})
