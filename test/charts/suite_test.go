// Package charts_test checks what the charts install around our programs: their scraping, alerts and dashboard, and the autoscaler.
package charts_test

import (
	"os"
	"regexp"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

func TestCharts(t *testing.T) { shoot.RunJourneys(t, "Charts") }

const (
	mainChart      = "kubernetes/chart"
	extensionChart = "kubernetes/gardener/charts/extension"
	admissionChart = "kubernetes/gardener/charts/admission-runtime"

	// These are the least values that each chart needs.
	mainValues      = "controller: {image: own}\n"
	extensionValues = "images: {extension: own, controllers: own, csiNode: own}\n"
	admissionValues = "image: own\n"
)

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// inCheckout returns the way from this package to a path of the repository.
func inCheckout(path string) string { return "../../" + path }

func readFile(path string) []byte {
	GinkgoHelper()
	return must(os.ReadFile(inCheckout(path)))
}

// matches returns the first group of each match.
func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// render installs a chart in no cluster, and returns its manifest.
func render(chart, namespace, values string) (string, error) {
	GinkgoHelper()
	install := action.NewInstall(&action.Configuration{Log: GinkgoWriter.Printf})
	install.ClientOnly, install.DryRun, install.ReleaseName, install.Namespace = true, true, "vcd", namespace
	release, err := install.Run(must(loader.Load(inCheckout(chart))), must(chartutil.ReadValues([]byte(values))))
	if err != nil {
		return "", err
	}
	return release.Manifest, nil
}

// theOne returns the only item that fits.
func theOne[T any](items []T, what string, fits func(T) bool) T {
	GinkgoHelper()
	fitting := slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !fits(item) })
	Expect(fitting).To(HaveLen(1), "there must be exactly one %s", what)
	return fitting[0]
}
