package record_test

import (
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = Describe("The record of repairs", func() {
	read := func(text string) record.Repairs {
		return record.RepairsOf(&v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{api.AnnotationRepairs: text}}})
	}
	noon := time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)

	DescribeTable("is stored as it always was", func(repairs record.Repairs, text string) {
		Expect(repairs.Encode()).To(Equal(text))
		Expect(read(text)).To(Equal(repairs))
	},
		Entry("without repairs", record.Repairs{}, ""),
		Entry("for a VM that is gone", record.Repairs{Gone: true}, `{"gone":true}`),
		Entry("after attempts of both kinds", record.Repairs{PowerOns: 1, Resets: 2, Last: noon.Add(time.Millisecond), LastReset: noon},
			`{"powerOns":1,"resets":2,"last":"2030-01-01T12:00:00.001Z","lastReset":"2030-01-01T12:00:00Z"}`),
	)

	It("counts as empty if any part of it cannot be read", func() {
		Expect(read(`{"resets":1,"gone":"yes"}`)).To(BeZero())
	})
})
