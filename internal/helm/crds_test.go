package helm_test

import (
	"bytes"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v3/pkg/chart"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
)

var _ = Describe("CRDs", func() {
	BeforeEach(removeCRDs)
	AfterEach(removeCRDs)

	mark := func(metadata string) {
		must(admin.Resource(crds).Patch(ctx, policyCRD, types.MergePatchType, []byte(`{"metadata":`+metadata+`}`), metav1.PatchOptions{}))
	}
	leaveBehind := func(version string) {
		them := personIn(unique("theirs"))
		them.install("earlier", standIn(charts.Operator, version))
		them.uninstall("earlier", false)
	}
	edited := func(from, to string) *chart.Chart {
		ch := standIn(charts.Operator, charts.Version)
		file := ch.CRDObjects()[0].File
		file.Data = bytes.Replace(file.Data, []byte(from), []byte(to), 1)
		return ch
	}

	It("are upgraded before the objects that need them", func() {
		converge(helm.Absent)
		wanted.Source.Version = charts.NextVersion
		converge(helm.Outdated)
		Expect(policy()).To(HaveKey("defaultRuntime"))
	})

	It("of a sub-chart are upgraded too", func() {
		wanted.Chart = charts.Stack
		converge(helm.Absent)
		wanted.Source.Version = charts.NextVersion
		converge(helm.Outdated)
		Expect(get(monitors, wanted.Namespace, charts.Stack+"-prometheus").Object["spec"]).To(HaveKey("sampleLimit"))
	})

	It("of a sub-chart that is switched off are not made", func() {
		wanted.Chart, wanted.Values = charts.Stack, helm.Values{"crds": helm.Values{"enabled": false}}
		_, err := refuse()
		Expect(err).To(MatchError(ContainSubstring("ServiceMonitor")))
		Expect(exists(crds, "", monitors.GroupResource().String())).To(BeFalse())
	})

	It("that an earlier install left behind are upgraded on install", func() {
		leaveBehind(charts.Version)
		wanted.Source.Version = charts.NextVersion
		converge(helm.Absent)
		Expect(policy()).To(HaveKey("defaultRuntime"))
	})

	It("may be larger than an annotation", func() {
		const field = "openAPIV3Schema:\n"
		wanted.Source = archiveOf(edited(field, field+"          description: "+strings.Repeat("x", 300<<10)+"\n"))
		converge(helm.Absent)
	})

	DescribeTable("are left as they are",
		func(claim func()) {
			leaveBehind(charts.NextVersion)
			claim()
			before := get(crds, "", policyCRD)
			wanted.Source = archiveOf(edited("metadata:\n", "metadata:\n  annotations: {operator.example.com/version: 0.9.0}\n"))
			converge(helm.Absent)
			Expect(get(crds, "", policyCRD)).To(Equal(before))
		},
		Entry("if they say that they are newer", func() { mark(`{"annotations":{"operator.example.com/version":"0.10.0"}}`) }),
		Entry("if Gardener keeps them", func() { mark(`{"annotations":{"resources.gardener.cloud/origin":"garden/gpu"}}`) }),
		Entry("if they are an object of somebody's release", func() {
			them := personIn(unique("theirs"))
			them.record("crds", 1, emptyChart("nvidia-crds"))
			mark(fmt.Sprintf(`{"annotations":{"meta.helm.sh/release-name":"crds","meta.helm.sh/release-namespace":%q}}`, them.namespace))
		}),
		Entry("if somebody's release of another chart brings them too", func() {
			ch := standIn(charts.Operator, charts.NextVersion)
			ch.Metadata.Name = "another-operator"
			personIn(unique("theirs")).record("another", 1, ch)
		}),
	)
})
