package record_test

import (
	"net/netip"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = Describe("The ledger of endpoints", func() {
	classWith := func(ledger string) *v1alpha1.MachineClass {
		return &v1alpha1.MachineClass{ObjectMeta: metav1.ObjectMeta{UID: "uid", Annotations: map[string]string{api.AnnotationEndpoints: ledger}}}
	}

	It("keeps its format", func() {
		const stored = `{"version":1,"endpoints":[{"name":"api","host":"https://vcd.example.com","org":"acme","gateway":"edge","gatewayID":"urn:vcloud:gateway:1",` +
			`"cluster":"dev","address":"203.0.113.3:6443","note":"n","identity":"b","former":["a"],"inherited":["ns/dev"],"classUID":"uid"}]}`
		entries := []record.Endpoint{{
			Name: "api", Host: "https://vcd.example.com", Org: "acme", Gateway: "edge", GatewayID: "urn:vcloud:gateway:1", Cluster: "dev",
			Address: netip.MustParseAddrPort("203.0.113.3:6443"), Note: "n", Identity: "b", Former: []string{"a"}, Inherited: []string{"ns/dev"}, ClassUID: "uid",
		}}
		Expect(record.EncodeEndpoints(entries)).To(Equal(stored))
		Expect(record.EndpointsOf(classWith(stored))).To(Equal(entries))
		Expect(record.EncodeEndpoints(nil)).To(BeEmpty())
	})

	DescribeTable("is refused", func(ledger string) {
		Expect(record.EndpointsOf(classWith(ledger))).Error().To(MatchError(ContainSubstring(api.AnnotationEndpoints)))
	},
		Entry("if it is no JSON", "edited"),
		Entry("from a later release", `{"version":2}`),
		Entry("without a gateway", `{"version":1,"endpoints":[{"name":"api"}]}`),
	)
})
