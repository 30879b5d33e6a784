package api_test

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = DescribeTable("Whether it is unclear that repair is wanted",
	func(members, annotation string, want OmegaMatcher) {
		raw := `{"cluster": "dev", "catalogName": "images", "vAppTemplateName": "ubuntu", ` + members + `}`
		class := &v1alpha1.MachineClass{Provider: "VCD", ProviderSpec: runtime.RawExtension{Raw: []byte(raw)}}
		Expect(api.RepairUnclear(class, map[string]string{api.AnnotationRepair: annotation})).To(want)
	},
	Entry("a misspelt key under repair", `"repair": {"enabeld": false}`, "", MatchError(ContainSubstring("repair.enabeld"))),
	Entry("a misspelt value", `"Repair": "flase"`, "", MatchError(ContainSubstring("Repair"))),
	Entry("a misspelt repair", `"repiar": false`, "", MatchError(ContainSubstring("repiar"))),
	Entry("a misspelt annotation", `"repair": true`, "flase", MatchError(ContainSubstring(`"flase"`))),
	Entry("a mistake in another key", `"ram": "much", "dataDisks": [{"sise": 1}]`, "", Succeed()),
	Entry("good settings", `"repair": {"attempts": 1}`, "true", Succeed()),
)
