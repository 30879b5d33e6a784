package gpu_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
)

var _ = Describe("Charts", func() {
	It("come from a repository or a registry that demands credentials and its own CA", func() {
		const password = "mirror-password"
		mirror := must(charts.Serve(charts.Options{Username: "shoot", Password: password, TLS: true}))
		DeferCleanup(mirror.Close)
		from := func(caBundle, password string) settings {
			return settings{
				stack:    chart{Repository: mirror.RepositoryURL, CABundle: caBundle, Username: "shoot", Password: password},
				operator: chart{Repository: mirror.RegistryURL, CABundle: caBundle, Username: "shoot", Password: password},
			}
		}
		failing := func(words string) OmegaMatcher {
			return And(told("Warning ChartFailed", charts.Stack, words), told("Warning ChartFailed", charts.Operator, words))
		}

		start(from("", password))
		addGPUClass("mirrored")
		Eventually(s.Events("mirrored")).Should(failing("certificate"))

		write(from(mirror.CAPEM, "stale-password"))
		Eventually(s.Events("mirrored")).Should(failing("401"))
		Expect(releases()).To(BeEmpty())

		write(from(mirror.CAPEM, password))
		awaitCurrent()
		Expect(s.Run("get", "events") + s.Controller.Log()).NotTo(Or(ContainSubstring(password), ContainSubstring("stale-password")))
	})

	It("come from an archive, a plain registry or through a proxy, into any namespace", func() {
		var proxied atomic.Int32
		forward := httputil.NewSingleHostReverseProxy(must(url.Parse(s.Charts.RepositoryURL)))
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			proxied.Add(1)
			forward.ServeHTTP(w, r)
		}))
		DeferCleanup(proxy.Close)
		shelve := func(version string) {
			Expect(os.WriteFile(s.Path("operator.tgz"), must(charts.Archive(charts.Operator, version)), 0o600)).To(Succeed())
		}
		shelve(charts.Version)
		wanted := settings{
			stack:    chart{Repository: s.Charts.RegistryURL, PlainHTTP: true, Namespace: "monitoring"},
			adapter:  chart{ProxyURL: proxy.URL, Namespace: "metrics"},
			operator: chart{Archive: "operator.tgz"},
		}

		start(wanted)
		addGPUClass("assorted")
		awaitCurrent()
		Expect(releases()).To(installedOnce("monitoring/"+charts.Stack, "metrics/"+charts.Adapter, operator))
		Expect(adapterArgs("metrics")).To(ContainElement(ContainSubstring(".monitoring.svc")))
		Expect(proxied.Load()).NotTo(BeZero())

		By("changing the archive's content")
		shelve(charts.NextVersion)
		start(wanted)
		Eventually(policy("chartVersion")).Should(Equal(charts.NextVersion))
	})
})

var _ = Describe("The settings file", Ordered, func() {
	misspelt := settings{operator: chart{Version: charts.NextVersion}, nodes: values{"tiemout": "1m"}}

	It("installs nothing while it has never been good, and holds up no Machine", func() {
		downloads := s.Charts.Requests()
		start(misspelt)
		addGPUPool("gpu", 1)
		Eventually(s.Events("gpu")).Should(told("Warning GPUSettingsInvalid", "No chart is installed", "tiemout"))
		awaitReconcile(awaitOnlyNode())

		Expect(s.Nodes()).NotTo(ContainElement(beTainted()))
		Expect(metrics()).To(inState("failed", charts.Stack, charts.Operator, charts.Adapter))
		Expect(s.Charts.Requests()).To(Equal(downloads))
	})

	It("is reread once it is mended", func() {
		write(settings{})
		awaitCurrent()
		Eventually(s.Nodes).Should(HaveEach(offer(wholeGPU)))
	})

	It("stays in force when a bad one takes its place", func() {
		write(misspelt)
		Eventually(s.Events("gpu")).Should(told("Warning GPUSettingsInvalid", "earlier settings stay", "tiemout"))
	})

	It("gives the operator a vGPU driver, a licence and values, and upgrades no other chart", func() {
		write(settings{
			operator: chart{Values: values{"driver": values{"usePrecompiled": true}}},
			vGPU: values{
				"driver":        values{"repository": "mirror.invalid/nvidia", "image": "vgpu", "version": "580.65.06", "imagePullSecrets": []string{"pull"}},
				"licenseSecret": "licence",
			},
		})
		Eventually(policy("driver")).Should(Equal(values{
			"enabled": true, "usePrecompiled": true, "repository": "mirror.invalid/nvidia", "image": "vgpu", "version": "580.65.06",
			"imagePullSecrets": []any{"pull"}, "licensingConfig": values{"secretName": "licence"},
		}))
		Eventually(releases).Should(Equal(map[string]string{stack: "1 deployed", adapter: "1 deployed", operator: "2 deployed"}),
			"the bad file has caused no upgrade")
	})
})
