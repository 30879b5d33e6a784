package helm_test

import (
	"fmt"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v3/pkg/action"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
)

var _ = Describe("An absent release", func() {
	It("is only read by Inspect, and not even that by New", func() {
		Expect(wire.all()).To(BeEmpty())
		Expect(client.Inspect(ctx, wanted)).To(Equal(helm.Status{State: helm.Absent}))
		Expect(wire.all()).To(onlyRead())
		Expect(server.Requests()).To(BeZero())
	})

	It("is installed with its namespace, CRDs and values", func() {
		removeCRDs()
		wanted.Values = helm.Values{
			"mig":        map[string]string{"strategy": "mixed"},
			"daemonsets": helm.Values{"tolerations": []corev1.Toleration{{Key: "starting", Operator: "Exists"}}},
			"driver":     helm.Values{"enabled": nil, "version": 590},
		}
		converge(helm.Absent)

		Expect(client.Inspect(ctx, wanted)).To(Equal(helm.Status{
			State: helm.Current, Name: charts.Operator, Namespace: wanted.Namespace, Version: charts.Version, Serving: true,
		}))
		Expect(policy()).To(HaveKeyWithValue("mig", HaveKeyWithValue("strategy", "mixed")))
		Expect(policy()).To(HaveKeyWithValue("driver", Equal(map[string]any{"version": int64(590)})))
		Expect(get(daemonSets, wanted.Namespace, "nvidia-device-plugin").MarshalJSON()).To(ContainSubstring(`"key":"starting"`))
	})

	It("is stored with labels that later versions can count on", func() {
		wanted.Values = strategy("mixed")
		converge(helm.Absent)

		hashed := fmt.Sprintf(`["%s","1.0.0",{"mig":{"strategy":"mixed"}}]`, server.RepositoryURL)
		Expect(get(secrets, wanted.Namespace, "sh.helm.release.v1.gpu-operator.v1").GetLabels()).To(And(
			HaveKeyWithValue("vcd.gardener.cloud/managed-by", "machine-controller-manager-provider-vcd"),
			HaveKeyWithValue("vcd.gardener.cloud/digest", sha256Hex([]byte(hashed))[:32]),
			HaveKeyWithValue("vcd.gardener.cloud/revision", "1"),
		))
	})

	It("is not begun while it needs a CRD of another chart", func() {
		removeCRDs()
		wanted.Values = helm.Values{"dcgmExporter": helm.Values{"serviceMonitor": helm.Values{"enabled": true}}}
		after, err := refuse()
		Expect(err).To(MatchError(ContainSubstring("ServiceMonitor")))
		Expect(after.State).To(Equal(helm.Absent))

		for _, chart := range []string{charts.Stack, charts.Adapter, charts.Operator} {
			wanted.Chart = chart
			converge(helm.Absent)
		}
		Expect(exists(monitors, wanted.Namespace, "nvidia-dcgm-exporter")).To(BeTrue())
	})
})

var _ = Describe("An installed release", func() {
	BeforeEach(func() {
		wanted.Values = strategy("mixed")
		converge(helm.Absent)
	})

	It("costs no write and no download while it is current, even after a restart", func() {
		downloads := server.Requests()
		leave(helm.Current)
		client, wire = connect(shoot.Config)
		leave(helm.Current)
		Expect(server.Requests()).To(Equal(downloads))
	})

	It("stays current when only the way to its source changes", func() {
		wanted.Source = helm.Source{
			Repository: server.RepositoryURL + "/", Version: charts.Version,
			Username: "new", Password: "rotated", CABundle: "another", ProxyURL: server.RepositoryURL,
		}
		leave(helm.Current)
	})

	It("follows its values, down to none", func() {
		wanted.Values = nil
		converge(helm.Outdated)
		Expect(policy()).To(HaveKeyWithValue("mig", HaveKeyWithValue("strategy", "single")))
	})

	It("follows its repository", func() {
		wanted.Source.Repository, wanted.Source.PlainHTTP = server.RegistryURL, true
		converge(helm.Outdated)
	})

	It("follows the content of a local archive, not its path", func() {
		ch := standIn(charts.Operator, charts.Version)
		wanted.Source = archiveOf(ch)
		converge(helm.Outdated)

		moved := wanted.Source.Archive + ".moved"
		Expect(os.Rename(wanted.Source.Archive, moved)).To(Succeed())
		wanted.Source.Archive = moved
		leave(helm.Current)

		Expect(os.Rename(archiveOf(withTemplate(ch, "# changed")).Archive, moved)).To(Succeed())
		converge(helm.Outdated)
	})

	It("is put back after a person's upgrade", func() {
		personIn(wanted.Namespace).upgrade(strategy("none"))
		converge(helm.Outdated)
		Expect(policy()).To(HaveKeyWithValue("mig", HaveKeyWithValue("strategy", "mixed")))
	})

	It("is put back after a person's rollback", func() {
		wanted.Values = strategy("none")
		converge(helm.Outdated)
		Expect(action.NewRollback(personIn(wanted.Namespace).Configuration).Run(wanted.Chart)).To(Succeed())
		converge(helm.Outdated)
		Expect(policy()).To(HaveKeyWithValue("mig", HaveKeyWithValue("strategy", "none")))
	})

	It("is installed again after a person's uninstall that kept the history", func() {
		personIn(wanted.Namespace).uninstall(wanted.Chart, true)
		converge(helm.Absent)
		Expect(revisions()).To(Equal([]string{"1 deployed"}))
	})

	It("keeps serving while its source is down", func() {
		server.SetDown(true)
		wanted.Source.Version = charts.NextVersion
		after, err := refuse()
		Expect(err).To(MatchError(ContainSubstring("503")))
		Expect(after).To(And(HaveField("State", helm.Outdated), HaveField("Version", charts.Version), HaveField("Serving", true)))
	})

	It("is neither moved nor doubled when another namespace is wanted", func() {
		old := wanted.Namespace
		wanted.Namespace = unique("elsewhere")
		Expect(wire.during(func() {
			after, err := refuse()
			Expect(err).To(MatchError(ContainSubstring("helm uninstall --namespace " + old + " gpu-operator")))
			Expect(after).To(And(HaveField("Namespace", old), HaveField("Serving", true)))
		})).To(onlyRead())
	})

	It("keeps five revisions", func() {
		for i := range 6 {
			wanted.Values = helm.Values{"round": i}
			converge(helm.Outdated)
		}
		Expect(revisions()).To(And(HaveLen(5), ContainElement("7 deployed")))
	})
})
