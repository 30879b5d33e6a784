package helm_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
)

var _ = Describe("Somebody else's release", func() {
	const theirName = "gpu-operator-1699999999"

	It("of our chart is left alone under any name, in any namespace", func() {
		them := personIn(unique("theirs"))
		them.install(theirName, standIn(charts.Operator, charts.Version))

		Expect(leave(helm.Foreign)).To(Equal(helm.Status{
			State: helm.Foreign, Name: theirName, Namespace: them.namespace, Version: charts.Version, Serving: true,
		}))
		Expect(server.Requests()).To(BeZero())
	})

	DescribeTable("is left alone if it holds our name",
		func(chart string) {
			personIn(wanted.Namespace).record(wanted.Chart, 1, emptyChart(chart))
			leave(helm.Foreign)
			Expect(client.Uninstall(ctx, wanted.Chart)).To(BeFalse())
			Expect(wire.all()).To(onlyRead())
		},
		Entry("with our chart", charts.Operator),
		Entry("with another chart", "something-else"),
	)

	It("of another chart may have our name in another namespace", func() {
		personIn(unique("theirs")).record(wanted.Chart, 1, emptyChart("something-else"))
		converge(helm.Absent)
	})

	DescribeTable("no longer counts once it is uninstalled with its history kept",
		func(name string) {
			them := personIn(wanted.Namespace)
			them.install(name, standIn(charts.Operator, charts.Version))
			them.uninstall(name, true)
			converge(helm.Absent)
			Expect(them.Releases.Get(name, 1)).NotTo(BeNil())
		},
		Entry("under another name", theirName),
		Entry("under our name", charts.Operator),
	)

	It("does not take a serving release out of our care", func() {
		converge(helm.Absent)
		personIn(unique("theirs")).record(theirName, 1, emptyChart(charts.Operator))
		wanted.Values = strategy("mixed")
		converge(helm.Outdated)
	})

	It("that cannot be decoded stops nothing", func() {
		must(shoot.Client.CoreV1().Secrets(newNamespace(wanted.Namespace)).Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "broken", Labels: map[string]string{"owner": "helm", "name": "broken", "version": "1"}},
			Data:       map[string][]byte{"release": []byte("not a release")},
		}, metav1.CreateOptions{}))
		converge(helm.Absent)
	})

	It("is decoded once, and only in its latest revision", func() {
		const releases = 40
		them := personIn(unique("theirs"))
		for i := range releases {
			for _, revision := range []int{9, 10} {
				them.record(fmt.Sprint("app-", i), revision, emptyChart("app"))
			}
		}
		inspect := func() { Expect(client.Inspect(ctx, wanted)).To(HaveField("State", helm.Absent)) }

		Expect(wire.during(inspect)[1:]).To(And(HaveLen(releases), HaveEach(HaveSuffix(".v10"))))
		Expect(wire.during(inspect)).To(HaveLen(1))

		them.record("app-0", 11, emptyChart(charts.Operator))
		Expect(wire.during(func() { leave(helm.Foreign) })).To(HaveLen(2))
	})
})
