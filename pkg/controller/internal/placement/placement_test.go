package placement_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/placement"
)

func TestPlacement(t *testing.T) { looptest.RunSpecs(t, "The placement loop") }

func start(w *looptest.World) {
	w.Start(func() {
		l := placement.New(placement.Config{Store: w.Store, Driver: w.Driver, Nodes: w.Informers.Nodes.Lister(), InventoryPeriod: looptest.Period, Frozen: w.Frozen})
		looptest.Watch(w.Informers.Machines, l.MachineChanged)
		looptest.Watch(w.Informers.Nodes, l.NodeChanged)
		w.Go(l.Run)
	})
}

// startWithNode returns before the loop has had time to label the Node "a".
func startWithNode(w *looptest.World) {
	start(w)
	w.AddClass("pool")
	w.AddNodes("pool", "a")
}

func node(w *looptest.World) *corev1.Node { return looptest.Get(w.Nodes(), "a") }

var _ = Describe("The placement loop", func() {
	placed := map[string]string{api.LabelVDC: vcdsim.VDC, api.LabelVApp: "pool"}

	DescribeTable("gives a new Node its labels and its provider ID", func(change func(*looptest.World)) {
		looptest.Run(func(w *looptest.World) {
			startWithNode(w)
			change(w)
			w.Wait(5 * time.Second)
			Expect(node(w).Labels).To(Equal(placed))
			Expect(node(w).Spec.ProviderID).To(Equal(looptest.Get(w.Machines(), "a").Spec.ProviderID))
		})
	},
		Entry("within seconds", func(*looptest.World) {}),
		Entry("during a pause", func(w *looptest.World) { w.Pause("pool", time.Hour) }),
		Entry("with an invalid class", func(w *looptest.World) { w.SetClass("pool", `"antiAffinity": "never ever"`) }),
		Entry("after a restart", (*looptest.World).Restart),
	)

	It("asks once for all classes of a VDC, however slowly VCD answers", func() {
		looptest.RunWith(vcdsim.Config{}, func(w *looptest.World) {
			const vms = 30
			for i := range vms - 3 {
				Expect(w.VCD.AddVM(vcdsim.VM{Name: fmt.Sprint("stranger", i), VApp: "others"})).Error().NotTo(HaveOccurred())
			}
			start(w)
			for _, name := range []string{"a", "b", "c"} {
				w.AddClass(name)
				w.AddNodes(name, name)
			}
			w.VCD.SetMaxPageSize(1)
			w.Wait(time.Minute)

			pages := func() int { return w.VCD.Stats().ByRoute["GET /api/query?type=vm"] }
			before := pages()
			w.Restart()
			w.Wait(time.Minute)
			Expect(pages() - before).To(Equal(vms))
		})
	})

	DescribeTable("labels a Node only after", func(hinder, end func(*looptest.World)) {
		looptest.Run(func(w *looptest.World) {
			startWithNode(w)
			hinder(w)
			w.Wait(time.Minute)
			Expect(node(w).Labels).To(BeEmpty())
			end(w)
			w.Wait(2 * time.Minute)
			Expect(node(w).Labels).To(Equal(placed))
		})
	},
		Entry("a freeze", (*looptest.World).Freeze, (*looptest.World).Thaw),
		Entry("the return of its Secret", (*looptest.World).DeleteSecret, func(w *looptest.World) { w.SetSecret(nil) }),
	)

	looptest.It("restores its own labels, removes one that is untrue, and leaves others alone", func(w *looptest.World) {
		startWithNode(w)
		w.Wait(time.Minute)
		looptest.Edit(w.Nodes(), "a", func(node *corev1.Node) { node.Labels = map[string]string{"team": "blue", api.LabelHost: "untrue"} })
		w.Wait(5 * time.Second)
		Expect(node(w).Labels).To(Equal(map[string]string{"team": "blue", api.LabelVDC: vcdsim.VDC, api.LabelVApp: "pool"}))
	})

	It("follows a VM to another host, and keeps the labels of one that the query lacks", func() {
		looptest.RunWith(vcdsim.Config{Speed: 1000, Switches: vcdsim.Switches{ShowHosts: true}}, func(w *looptest.World) {
			startWithNode(w)
			w.Wait(time.Minute)
			Expect(w.VCD.Migrate("a", "esx-9")).To(Succeed())
			w.Wait(6 * time.Minute)
			Expect(w.VCD.Vanish("a")).To(Succeed())
			w.Wait(time.Hour)
			Expect(node(w).Labels).To(HaveKeyWithValue(api.LabelHost, "esx-9"))
		})
	})

	It("looks again soon for a VM that the query does not show yet", func() {
		looptest.RunWith(vcdsim.Config{Speed: 1000, Switches: vcdsim.Switches{QueryLag: time.Minute}}, func(w *looptest.World) {
			startWithNode(w)
			w.Wait(10 * time.Second)
			Expect(node(w).Labels).To(BeEmpty())
			w.Wait(2 * time.Minute)
			Expect(node(w).Labels).To(Equal(placed))
		})
	})

	DescribeTable("leaves the provider ID as it is on a Node", func(edit func(*corev1.Node), age time.Duration) {
		looptest.Run(func(w *looptest.World) {
			w.AddClass("pool")
			looptest.Create(w.Machines(), looptest.NewMachine("a", "pool"))
			w.CreateVM("a")
			joined := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
			edit(joined)
			looptest.Create(w.Nodes(), joined)
			w.Wait(age)
			start(w)
			w.Wait(time.Minute)
			Expect(node(w).Labels).To(Equal(placed))
			Expect(node(w).Spec.ProviderID).To(Equal(joined.Spec.ProviderID))
		})
	},
		Entry("that has one", func(n *corev1.Node) { n.Spec.ProviderID = "another" }, time.Second),
		Entry("that waits for a cloud controller", func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: "node.cloudprovider.kubernetes.io/uninitialized"}}
		}, time.Second),
		Entry("that is older than its Machine", func(n *corev1.Node) { n.CreationTimestamp = metav1.NewTime(time.Now().Add(-10 * time.Minute)) }, time.Second),
		Entry("that has long run without one", func(*corev1.Node) {}, 2*time.Hour),
	)
})
