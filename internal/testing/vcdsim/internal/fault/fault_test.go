package fault_test

import (
	"net/http"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/fault"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestFault(t *testing.T) { virtual.RunSpecs(t, "Faults") }

var _ = Describe("A set of faults", func() {
	var set *fault.Set
	BeforeEach(func() { set = fault.NewSet() })
	post := fault.Request{Method: "POST", URI: "/api/vApp/powerOn", VMNames: func() []string { return []string{"a", "b"} }}

	It("fires the oldest match, while a younger one still counts its skips", func() {
		Expect(set.Add(
			fault.Fault{Effect: fault.Stall, Method: "GET"},
			fault.Fault{Effect: fault.Stall, VM: "c"},
			fault.Fault{Effect: fault.Drop, Path: "powerOn$", Count: 1},
			fault.Fault{Effect: fault.Refuse, Skip: 2, Count: 1},
		)).To(Succeed())
		for _, want := range []fault.Effect{fault.Drop, "", fault.Refuse, ""} {
			Expect(set.ForRequest(post).Effect).To(Equal(want))
		}
		Expect(set.Fired()).To(Equal(map[fault.Effect]int{fault.Drop: 1, fault.Refuse: 1}))
	})

	It("takes none of a list that has an invalid one", func() {
		Expect(set.Add(fault.Fault{Effect: fault.Drop}, fault.Fault{Effect: fault.Refuse, Status: 100})).To(MatchError(ContainSubstring("100")))
		Expect(set.ForRequest(post)).To(BeZero())
	})

	It("holds a task until it is cleared, and then still fails the named VM", func() {
		Expect(set.Add(fault.Fault{Effect: fault.HoldTask}, fault.Fault{Effect: fault.FailTask, VM: "b"})).To(Succeed())
		hits := set.ForTask(post)
		Expect(hits.Hold(func() {})).To(BeTrue())
		Expect(set.Clear()).To(HaveLen(1))
		Expect(hits.Hold(func() {})).To(BeFalse())
		Expect(hits.Failure("")).To(BeNil())
		Expect(hits.Failure("a")).To(BeNil())
		Expect(hits.Failure("b")).To(HaveField("Status", http.StatusInternalServerError))
	})
})
