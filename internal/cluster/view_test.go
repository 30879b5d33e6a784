package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const ownerName = drivertest.Namespace + "/dev"

func placementBy(clusterID, machine string) record.Placement {
	return record.NewPlacement(machine, record.Site{VDCID: "vdc", VApp: "dev", Cluster: "dev", Identity: clusterID}, true)
}

func providerID(n int) string { return api.ProviderID(fmt.Sprintf("00000000-0000-4000-8000-%012d", n)) }

// addPlaced adds a Machine whose placement was written by the cluster of that ID. A restored Machine is younger than its placement.
func addPlaced(w *world, name, clusterID string, restored bool) {
	placement := placementBy(clusterID, name)
	if restored {
		placement.Time = placement.Time.Add(-time.Hour)
	}
	w.Edit(name, func(m *v1alpha1.Machine) {
		m.Spec.ProviderID = providerID(1)
		m.Annotations = map[string]string{api.AnnotationPlacement: placement.Encode()}
	})
}

func addStandby(w *world, name, clusterID string) {
	w.AnnotateClass(api.AnnotationStandbys, record.EncodeStandbys([]record.Standby{{Placement: placementBy(clusterID, name)}}))
}

// nodeCounter counts the reads of Nodes.
type nodeCounter struct {
	cluster.Client
	reads int
}

func (c *nodeCounter) Node(ctx context.Context, name string) (*corev1.Node, error) {
	c.reads++
	return c.Client.Node(ctx, name)
}

var _ = Describe("A cluster's identity", func() {
	it("owns nothing until it is read, outlasts a restart, and is no other cluster's", func(w *world) {
		Expect(w.View.Self()).To(BeZero())
		Expect(w.View.Identify(w.Ctx)).To(Succeed())
		id := w.View.Self().ID
		Expect(id).NotTo(BeEmpty())

		w.Restart(w.Target)
		twin := w.Twin()
		Expect(errors.Join(w.View.Identify(w.Ctx), twin.View.Identify(w.Ctx))).To(Succeed())
		at := placementBy(id, "worker").Site
		Expect(w.View.OwnsSite(at, drivertest.Namespace)).To(BeTrue())
		Expect(twin.View.OwnsSite(at, drivertest.Namespace)).To(BeFalse())
	})

	it("is only the owner's name without a target cluster", func(w *world) {
		w.Restart(nil)
		Expect(w.View.Identify(w.Ctx)).To(Succeed())
		Expect(w.View.HasIdentity()).To(BeFalse())
		Expect(w.View.OwnsSite(placementBy("", "worker").Site, drivertest.Namespace)).To(BeTrue())
		Expect(w.View.OwnsSite(placementBy("other", "worker").Site, drivertest.Namespace)).To(BeFalse())
	})

	it("is not made up while the target cluster is down", func(w *world) {
		w.LoseTarget()
		Expect(w.View.Identify(w.Ctx)).To(drivertest.Mention("the target cluster is down"))
		Expect(w.View.Self()).To(BeZero())
	})
})

var _ = Describe("The marks without an ID", func() {
	DescribeTable("are inherited", func(prepare func(*world), want bool) {
		drivertest.Run(vcdsim.Config{}, func(w *world) {
			prepare(w)
			Expect(w.View.Identify(w.Ctx)).To(Succeed())
			Expect(w.View.Self().Owns(ownerName, "")).To(Equal(want))
		})
	},
		Entry("by a Machine whose placement was written on it", func(w *world) { addPlaced(w, "worker", "", false) }, true),
		Entry("by a restored Machine whose Node names the same VM", func(w *world) {
			addPlaced(w, "worker", "", true)
			w.Join("worker")
		}, true),
		Entry("by a class that is older than its standby", func(w *world) { addStandby(w, "standby-a", "") }, true),
		Entry("not by an empty cluster", func(*world) {}, false),
		Entry("not by a Machine that was placed with an ID", func(w *world) { addPlaced(w, "worker", "other", false) }, false),
		Entry("not by a restored Machine without a Node", func(w *world) { addPlaced(w, "worker", "", true) }, false),
		Entry("not by a restored Machine whose Node names another VM", func(w *world) {
			addPlaced(w, "worker", "", true)
			w.Cluster.Nodes["worker"] = &corev1.Node{Spec: corev1.NodeSpec{ProviderID: providerID(2)}}
		}, false),
		Entry("not by a restored class", func(w *world) {
			addStandby(w, "standby-a", "")
			w.Class.CreationTimestamp = metav1.NewTime(time.Now().Add(time.Hour))
		}, false),
	)

	it("are decided on by the very next call, if a Node could not be read", func(w *world) {
		addPlaced(w, "worker", "", true)
		w.Join("worker")
		w.Cluster.Down = errors.New("no route")
		Expect(w.View.Identify(w.Ctx)).To(drivertest.Mention(`Node "worker"`, "no route"))

		w.Cluster.Down = nil
		Expect(w.View.Identify(w.Ctx)).To(Succeed())
		Expect(w.View.Self().Inherited).To(ConsistOf(ownerName))
	})

	it("cost a cluster of copies only a few reads of Nodes", func(w *world) {
		for i := range 50 {
			addPlaced(w, fmt.Sprint("copy-", i), "", true)
		}
		counter := &nodeCounter{Client: w.Cluster}
		view := cluster.NewView(counter, w.Target)
		Expect(errors.Join(view.Identify(w.Ctx), view.Identify(w.Ctx))).To(Succeed())
		Expect(counter.reads).To(BeNumerically("<=", 10))

		By("still finding the one Machine that is no copy")
		addPlaced(w, "original", "", false)
		drivertest.Settle()
		Expect(view.Identify(w.Ctx)).To(Succeed())
		Expect(view.Self().Inherited).To(ConsistOf(ownerName))
	})
})

var _ = Describe("The placements of a cluster", func() {
	machines := func(placements []*record.Placement) (names []string) {
		for _, placement := range placements {
			names = append(names, placement.Machine)
		}
		return names
	}

	it("are those of its Machines and standbys, without the copied and the unreadable", func(w *world) {
		id := w.Open().Self.ID
		addPlaced(w, "worker", id, false)
		addPlaced(w, "large", id, false)
		w.Edit("large", func(m *v1alpha1.Machine) { m.Spec.Class.Name = "large" })
		addPlaced(w, "copy", "other", true)
		w.Edit("edited", func(m *v1alpha1.Machine) { m.Annotations = map[string]string{api.AnnotationPlacement: "edited"} })
		addStandby(w, "standby-a", id)

		Expect(machines(w.View.Placements())).To(ConsistOf("worker", "large", "standby-a"))
		Expect(machines(w.View.PlacementsOf(w.Class.Name))).To(ConsistOf("worker", "standby-a"))
		Expect(machines(w.View.PlacementsOf("large"))).To(ConsistOf("large"))
		Expect(w.View.Standbys()).To(ConsistOf(HaveField("Machine", "standby-a")))
		Expect(w.View.ProviderIDs()).To(And(HaveLen(4), HaveKeyWithValue("worker", providerID(1)), HaveKeyWithValue("edited", "")))
	})

	it("are all that there are, for a command that has no identity", func(w *world) {
		w.Restart(nil)
		addPlaced(w, "worker", "any", false)
		Expect(machines(w.View.Placements())).To(ConsistOf("worker"))
	})
})

var _ = Describe("A Node agrees with its Machine", func() {
	it("if both name one VM, in whatever scheme", func(w *world) {
		addPlaced(w, "worker", "", false)
		w.Cluster.Nodes["worker"] = &corev1.Node{Spec: corev1.NodeSpec{ProviderID: "fptcloud://" + drivertest.UUID(providerID(1))}}
		Expect(w.View.NodeAgrees(w.Ctx, w.Machine("worker"))).To(BeTrue())
	})

	it("not if neither names any", func(w *world) {
		w.Join("worker")
		Expect(w.View.NodeAgrees(w.Ctx, w.Machine("worker"))).To(BeFalse())
	})
})
