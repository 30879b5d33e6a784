package helm_test

import (
	"bytes"
	"fmt"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/cluster"
)

// person is somebody with the helm command, in one namespace.
type person struct {
	*action.Configuration
	namespace string
}

func personIn(namespace string) person {
	flags := genericclioptions.NewConfigFlags(false)
	flags.KubeConfig = new(kubeconfig(shoot.Address, newNamespace(namespace)))
	flags.CacheDir = new(GinkgoT().TempDir())
	p := person{&action.Configuration{}, namespace}
	Expect(p.Init(flags, namespace, "secret", func(string, ...any) {})).To(Succeed())
	return p
}

func kubeconfig(address, namespace string) string {
	path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(shoot.WriteKubeconfig(path, cluster.Access{Address: address, Token: shoot.Config.BearerToken, Namespace: namespace})).To(Succeed())
	return path
}

func (p person) install(name string, ch *chart.Chart) {
	GinkgoHelper()
	install := action.NewInstall(p.Configuration)
	install.ReleaseName, install.Namespace, install.DisableOpenAPIValidation = name, p.namespace, true
	must(install.Run(ch, nil))
}

func (p person) upgrade(values helm.Values) {
	GinkgoHelper()
	upgrade := action.NewUpgrade(p.Configuration)
	upgrade.Namespace, upgrade.DisableOpenAPIValidation = p.namespace, true
	must(upgrade.Run(wanted.Chart, standIn(wanted.Chart, charts.Version), values))
}

func (p person) uninstall(name string, keepHistory bool) {
	GinkgoHelper()
	uninstall := action.NewUninstall(p.Configuration)
	uninstall.KeepHistory, uninstall.DeletionPropagation = keepHistory, "background"
	must(uninstall.Run(name))
}

// record stores a deployed revision that has no objects.
func (p person) record(name string, revision int, ch *chart.Chart) {
	GinkgoHelper()
	Expect(p.Releases.Create(&release.Release{
		Name: name, Namespace: p.namespace, Version: revision, Chart: ch, Info: &release.Info{Status: release.StatusDeployed},
	})).To(Succeed())
}

// restate changes the status of the wanted release's latest revision, as a crash would leave it.
func (p person) restate(status release.Status) {
	GinkgoHelper()
	latest := must(p.Releases.Last(wanted.Chart))
	latest.SetStatus(status, "")
	Expect(p.Releases.Update(latest)).To(Succeed())
}

// revisions returns the history of the wanted release, as in "1 deployed".
func revisions() (lines []string) {
	GinkgoHelper()
	history := must(personIn(wanted.Namespace).Releases.History(wanted.Chart))
	releaseutil.SortByRevision(history)
	for _, r := range history {
		lines = append(lines, fmt.Sprint(r.Version, " ", r.Info.Status))
	}
	return lines
}

func standIn(name, version string) *chart.Chart {
	return must(loader.LoadArchive(bytes.NewReader(must(charts.Archive(name, version)))))
}

func emptyChart(name string) *chart.Chart {
	return &chart.Chart{Metadata: &chart.Metadata{APIVersion: "v2", Name: name, Version: "0.1.0"}}
}

func withTemplate(ch *chart.Chart, template string) *chart.Chart {
	ch.Templates = append(ch.Templates, &chart.File{Name: "templates/" + unique("extra") + ".yaml", Data: []byte(template)})
	return ch
}

func archiveOf(ch *chart.Chart) helm.Source {
	return helm.Source{Archive: must(chartutil.Save(ch, GinkgoT().TempDir()))}
}
