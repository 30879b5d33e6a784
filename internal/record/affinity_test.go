package record_test

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = Describe("The ledger of anti-affinity rules", func() {
	read := func(text string) ([]record.RuleID, error) {
		return record.RulesOf(&v1alpha1.MachineClass{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{api.AnnotationAffinityRules: text}}})
	}

	It("is read and written as the first release wrote it", func() {
		const stored = `{"version":1,"rules":[{"vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","name":"plain-287b33aaaab1d108"}]}`
		rules := []record.RuleID{{VDCID: "0fa498db-6c34-456c-8df9-de05fb02d17d", Name: "plain-287b33aaaab1d108"}}
		Expect(read(stored)).To(Equal(rules))
		Expect(record.EncodeRules(rules)).To(Equal(stored))
	})

	It("is no annotation at all without rules", func() {
		Expect(read("")).To(BeEmpty())
		Expect(record.EncodeRules([]record.RuleID{})).To(BeEmpty())
	})

	DescribeTable("is refused", func(text string) {
		Expect(read(text)).Error().To(MatchError(ContainSubstring(api.AnnotationAffinityRules)))
	},
		Entry("if it is not JSON", "rules"),
		Entry("if a later release wrote it", `{"version":2,"rules":[{"vdcID":"a","name":"b"}]}`),
	)
})
