package record_test

import (
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = Describe("The GPU annotations", func() {
	noon := time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	nodeWith := func(key, value string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{key: value}}}
	}

	DescribeTable("keep the bytes of a MIG change",
		func(change record.MIGChange, stored string) {
			Expect(change.Encode()).To(Equal(stored))
			Expect(record.MIGChangeOf(nodeWith(api.AnnotationMIGChange, stored))).To(Equal(&change))
		},
		Entry("that has not begun", record.MIGChange{}, "{}"),
		Entry("with every field",
			record.MIGChange{Step: record.MIGDraining, Since: noon, Until: noon.Add(time.Hour), Cordoned: true, BlockedBy: "a/b", Refusal: "no"},
			`{"step":"draining","since":"2026-01-02T12:00:00Z","until":"2026-01-02T13:00:00Z","cordoned":true,"blockedBy":"a/b","refusal":"no"}`),
	)

	It("tell a Node without a MIG change from one whose change cannot be read", func() {
		Expect(record.MIGChangeOf(&corev1.Node{})).To(BeNil())
		Expect(record.MIGChangeOf(nodeWith(api.AnnotationMIGChange, `{"step":"draining","since":1}`))).To(Equal(&record.MIGChange{}))
	})

	It("count retries for one layout only", func() {
		const stored = `{"config":"all-1g.5gb","count":3,"last":"2026-01-02T12:00:00Z","gaveUp":true}`
		node, retries := nodeWith(api.AnnotationMIGRetries, stored), record.MIGRetries{Config: "all-1g.5gb", Count: 3, Last: noon, GaveUp: true}
		Expect(retries.Encode()).To(Equal(stored))
		Expect(record.MIGRetriesOf(node, "all-1g.5gb")).To(Equal(retries))
		Expect(record.MIGRetriesOf(node, "all-balanced")).To(Equal(record.MIGRetries{Config: "all-balanced"}))
	})

	It("list replaced Machines with commas, and give the first GPU's time in UTC", func() {
		pool := &v1alpha1.MachineDeployment{}
		Expect(record.GPUReplacedOf(pool)).To(BeEmpty())
		pool.Annotations = map[string]string{api.AnnotationGPUReplaced: "a,b"}
		Expect(record.GPUReplacedOf(pool)).To(Equal([]string{"a", "b"}))
		Expect(record.EncodeGPUReplaced([]string{"a", "b"})).To(Equal("a,b"))
		Expect(record.EncodeGPUSeen(noon.In(time.FixedZone("", 3600)))).To(Equal("2026-01-02T12:00:00Z"))
	})
})
