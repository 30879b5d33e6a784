package helm_test

import (
	"log"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
)

var _ = Describe("The surroundings", func() {
	It("never choose the cluster, the namespace or the storage", func() {
		decoy := serve(charts.Options{})
		GinkgoT().Setenv("KUBECONFIG", kubeconfig(hostOf(decoy.RepositoryURL), "other"))
		GinkgoT().Setenv("HELM_KUBEAPISERVER", decoy.RepositoryURL)
		GinkgoT().Setenv("HELM_NAMESPACE", "other")
		GinkgoT().Setenv("POD_NAMESPACE", "other")
		GinkgoT().Setenv("HELM_DRIVER", "configmap")
		client, wire = connect(must(clientcmd.BuildConfigFromFlags("", kubeconfig(shoot.Address, newNamespace("other")))))

		converge(helm.Absent)
		Expect(exists(daemonSets, wanted.Namespace, "nvidia-device-plugin")).To(BeTrue())
		Expect(wire.all()).NotTo(ContainElement(MatchRegexp("/namespaces/(other|default)|configmaps")))
		Expect(helm.New(&rest.Config{})).Error().To(HaveOccurred())
		Expect(decoy.Requests()).To(BeZero())
	})

	DescribeTable("get no file",
		func(withHome bool) {
			dir := GinkgoT().TempDir()
			GinkgoT().Chdir(dir)
			// Permissions do not stop root, but nobody can write below a file.
			home, temp := "", filepath.Join(os.DevNull, "tmp")
			if withHome {
				home, temp = dir, dir
			}
			for _, name := range []string{"HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"} {
				GinkgoT().Setenv(name, home)
			}
			GinkgoT().Setenv("TMPDIR", temp)
			client, wire = connect(shoot.Config)

			converge(helm.Absent)
			wanted.Source = helm.Source{Repository: server.RegistryURL, Version: charts.NextVersion, PlainHTTP: true}
			converge(helm.Outdated)
			Expect(client.Uninstall(ctx, wanted.Chart)).To(BeTrue())
			Expect(os.ReadDir(dir)).To(BeEmpty())
		},
		Entry("where there is room", true),
		Entry("without a home or a place to write", false),
	)
})

var _ = Describe("Values", func() {
	const token = "licence-t0ken"

	It("stay out of the API server's refusals", func() {
		wanted.Values = strategy(token)
		_, err := refuse()
		Expect(err.Error()).To(And(ContainSubstring("spec.mig.strategy"), Not(ContainSubstring(token))))
	})

	It("stay out of a template's failure, in any form", func() {
		wanted.Values = helm.Values{"files": []any{"first line\n" + token}}
		wanted.Source = archiveOf(withTemplate(emptyChart(wanted.Chart),
			`{{ $v := first .Values.files }}{{ fail (printf "%s, %q, %s." $v $v (b64enc $v)) }}`))
		_, err := refuse()
		Expect(err.Error()).To(HaveSuffix(`(redacted), "(redacted)", (redacted).`))
	})

	It("stay out of the standard log, which still works for others", func() {
		DeferCleanup(log.SetOutput, log.Writer())
		output := gbytes.NewBuffer()
		log.SetOutput(output)
		client, wire = connect(shoot.Config)

		wanted.Values = helm.Values{"driver": helm.Values{"enabled": helm.Values{"a": "table"}}}
		converge(helm.Absent)
		Expect(output.Contents()).To(BeEmpty())
		log.Print("somebody else")
		Expect(output).To(gbytes.Say("somebody else"))
	})
})
