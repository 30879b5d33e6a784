package driver_test

import (
	"net/http"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("A Machine that is lost and made anew", func() {
	// lose leaves the VM in a vApp that the class no longer names, and a Node unless readiness is empty.
	lose := func(w *world, readiness corev1.ConditionStatus) {
		GinkgoHelper()
		Expect(w.create("worker")).To(Succeed())
		if readiness != "" {
			w.cluster.Nodes["worker"] = &corev1.Node{
				Spec:   corev1.NodeSpec{ProviderID: w.machine("worker").Spec.ProviderID},
				Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: readiness}}},
			}
			w.cluster.Nodes["worker"].Name = "worker"
		}
		w.forget("worker")
		w.set(spec{"vAppName": "other"})
		time.Sleep(10 * time.Second)
	}
	expectTakeOver := func(w *world) {
		GinkgoHelper()
		Expect(w.create("worker")).To(Succeed())
		Expect(w.VMs()).To(HaveExactElements(HaveField("Boots", 1)))
		w.expectNode("worker")
		w.ClearFaults()
		Expect(w.delete("worker")).To(Succeed())
		w.expectNothingLeft()
	}
	hideVMs := vcdsim.Fault{Method: http.MethodGet, Path: "/vApp/vm-", Effect: vcdsim.Refuse, Status: http.StatusForbidden}

	it("takes over its VM in the vApp that the class no longer names", func(w *world) {
		lose(w, "")
		expectTakeOver(w)
	})

	it("gets no second VM while VCD's queries fail", func(w *world) {
		lose(w, "")
		w.fault(vcdsim.Fault{Path: "/api/query", Effect: vcdsim.Refuse})
		Expect(w.create("worker")).To(failWith(codes.Unavailable, "an earlier Machine of this name"))
		Expect(w.VMs()).To(HaveLen(1))
	})

	inBothLayouts("finds its VM by the Node while queries lag", vcdsim.Config{Switches: vcdsim.Switches{QueryLag: time.Hour}}, func(w *world) {
		lose(w, corev1.ConditionTrue)
		expectTakeOver(w)
	})

	it("finds its VM by the Node while queries fail", func(w *world) {
		lose(w, corev1.ConditionTrue)
		w.fault(vcdsim.Fault{Path: `query\?.*type=vm\b`, Effect: vcdsim.Refuse})
		expectTakeOver(w)
	})

	inBothLayouts("finds its VM by the Node in a VDC that the class does not use", vcdsim.Config{}, func(w *world) {
		lose(w, corev1.ConditionTrue)
		w.set(spec{"vdc": vcdsim.OtherVDC})
		expectTakeOver(w)
	})

	it("gets no second VM while VCD hides that of a Ready Node", func(w *world) {
		lose(w, corev1.ConditionTrue)
		w.fault(hideVMs)
		Expect(w.create("worker")).To(failWith(codes.Unavailable, `the Node "worker" is Ready`, "delete the Node"))
		w.ClearFaults()
		expectTakeOver(w)
	})

	it("gets no second VM while VCD refuses to show one that its vApp still holds", func(w *world) {
		lose(w, "")
		w.fault(hideVMs)
		Expect(w.create("worker")).To(MatchError(ContainSubstring("is still in vApp")))
		w.ClearFaults()
		expectTakeOver(w)
	})

	it("gets a new VM if that of its dead Node is gone", func(w *world) {
		lose(w, corev1.ConditionUnknown)
		Expect(w.Vanish("worker")).To(Succeed())
		Expect(w.create("worker")).To(Succeed())
		w.expectNode("worker")
	})

	it("leaves alone a VM that its Node names, but another cluster has made", func(w *world) {
		neighbour := w.neighbour()
		Expect(neighbour.create("worker")).To(Succeed())
		theirs := w.vm("worker")
		w.cluster.Nodes["worker"] = &corev1.Node{Spec: corev1.NodeSpec{ProviderID: neighbour.machine("worker").Spec.ProviderID}}
		w.set(spec{"vAppName": "other"})
		Expect(w.create("worker")).To(Succeed())
		Expect(w.VMs()).To(And(HaveLen(2), ContainElement(theirs)))
	})
})
