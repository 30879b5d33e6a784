//go:build external

// Package realcharts_test has the real binary install and upgrade the makers' own GPU charts.
package realcharts_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Masterminds/semver/v3"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v3/pkg/chart/loader"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

func TestRealCharts(t *testing.T) {
	shoot.RunJourneys(t, "The makers' charts")
}

// stepTimeout allows for megabytes of CRDs on a busy machine.
const stepTimeout = 5 * time.Minute

var chartNames = []string{"kube-prometheus-stack", "gpu-operator", "prometheus-adapter"}

type archive struct {
	path    string
	version *semver.Version
}

// archivesOf returns the chart's archives in GPU_CHARTS_DIR, oldest first.
func archivesOf(chart string) (archives []archive) {
	GinkgoHelper()
	paths, err := filepath.Glob(filepath.Join(os.Getenv("GPU_CHARTS_DIR"), chart+"-*.tgz"))
	Expect(err).NotTo(HaveOccurred())
	for _, path := range paths {
		loaded, err := loader.Load(path)
		Expect(err).NotTo(HaveOccurred())
		archives = append(archives, archive{path, semver.MustParse(loaded.Metadata.Version)})
	}
	Expect(len(archives)).To(BeNumerically(">=", 2), "GPU_CHARTS_DIR must hold two versions of %s, as helm pull writes them", chart)
	slices.SortFunc(archives, func(a, b archive) int { return a.version.Compare(b.version) })
	return archives
}

var _ = Describe("The makers' charts", Label("charts"), Ordered, func() {
	var s *shoot.Shoot
	BeforeAll(func() { s = shoot.Start(sandbox.Options{}) })

	// use takes a settings file, or none, and points each chart at its oldest or newest archive.
	use := func(sample string, newest bool) {
		GinkgoHelper()
		settings := helm.Values{}
		if sample != "" {
			file, err := os.ReadFile(filepath.Join("../../kubernetes/gpu", sample))
			Expect(err).NotTo(HaveOccurred())
			Expect(yaml.Unmarshal(file, &settings)).To(Succeed())
		}
		for _, chart := range chartNames {
			archives := archivesOf(chart)
			if newest {
				slices.Reverse(archives)
			}
			source := helm.Values{"archive": archives[0].path, "repository": "", "version": "", "username": "", "password": ""}
			settings = helm.Merge(settings, helm.Values{"charts": helm.Values{chart: source}})
		}
		file, err := yaml.Marshal(settings)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(s.Path("gpu-settings.yaml"), file, 0o600)).To(Succeed())
		// A GPU class must never meet the earlier settings, and a restart reads these at once.
		s.RestartController()
	}
	awaitVersions := func(pick func([]archive) archive) {
		GinkgoHelper()
		for _, chart := range chartNames {
			Eventually(s.Events("gpu")).WithTimeout(stepTimeout).Should(ContainElement(shoot.Containing(
				"ChartDeployed", "/"+chart+" is deployed at version "+pick(archivesOf(chart)).version.Original())))
		}
	}
	// get prints a JSON path of objects in the shoot.
	get := func(namespace, objects, path string) func() string {
		return func() string {
			return s.Run("--kubeconfig", s.Path(sandbox.TargetKubeconfig), "--namespace", namespace, "get", objects, "-o", "jsonpath="+path)
		}
	}
	policy := func(path string) func() string { return get("default", "clusterpolicy/cluster-policy", path) }

	It("install with our default values", func() {
		use("", false)
		s.AddClass("gpu", shoot.Spec{"vGPU": "gpu"})
		awaitVersions(func(all []archive) archive { return all[0] })
		Expect(policy("{.spec.mig.strategy}")()).To(Equal("single"))
	})

	It("upgrade, with their CRDs", func() {
		crdVersion := get("default", "crd/servicemonitors.monitoring.coreos.com", "{.metadata.annotations.operator\\.prometheus\\.io/version}")
		use("", true)
		awaitVersions(func(all []archive) archive { return all[len(all)-1] })
		Expect(get("prometheus", "deployment/kube-prometheus-stack-operator", "{.spec.template.spec.containers[0].image}")()).
			To(HaveSuffix(":v" + crdVersion()))
	})

	It("follow the MIG labels of a pool at zero", func() {
		s.AddPool("sliced", "gpu", 0, func(pool *v1alpha1.MachineDeployment) {
			pool.Spec.Template.Spec.NodeTemplateSpec.Labels["nvidia.com/mig.config"] = "all-balanced"
		})
		Eventually(policy("{.spec.mig.strategy}")).Should(Equal("mixed"))
	})

	It("tolerate the start-up taint in every pod", func() {
		const keys = `{range .items[*]}{.metadata.name}: {..tolerations[*].key}{"\n"}{end}`
		workloads := get("prometheus", "deployments,daemonsets,statefulsets,prometheuses", keys)() + get("gpu-operator", "deployments,daemonsets", keys)()
		Expect(strings.Split(strings.TrimSpace(workloads), "\n")).To(And(HaveLen(7), HaveEach(ContainSubstring(api.TaintGPUPending))))
		Expect(policy("{.spec.daemonsets.tolerations[*].key}")()).To(Equal("nvidia.com/gpu " + api.TaintGPUPending))
	})

	It("are lean", func(ctx context.Context) {
		Expect(s.Target.BatchV1().Jobs("").List(ctx, metav1.ListOptions{})).To(HaveField("Items", BeEmpty()))
		Expect(strings.Fields(get("prometheus", "servicemonitors,alertmanagers,prometheusrules", "{.items[*].metadata.name}")())).
			To(ConsistOf("kube-prometheus-stack-operator", "kube-prometheus-stack-prometheus"))
		Expect(get("kube-system", "services,servicemonitors", "{.items[*].metadata.name}")()).To(BeEmpty())
	})

	It("have Prometheus select the exporter's ServiceMonitor", func() {
		// The operator's pod makes that object, from this part of its policy.
		Expect(policy("{.spec.dcgmExporter.serviceMonitor.enabled} {.spec.dcgmExporter.serviceMonitor.honorLabels}")()).To(Equal("true false"))
		Expect(get("prometheus", "prometheuses", "{.items[*].spec.serviceMonitorSelector} {.items[*].spec.serviceMonitorNamespaceSelector}")()).To(Equal("{} {}"))
	})

	It("have the adapter ask that Prometheus, for the metric of the sample HPA", func() {
		Expect(get("prometheus", "deployment/prometheus-adapter", "{..args}")()).To(ContainSubstring("--prometheus-url=http://prometheus-operated.prometheus.svc:9090"))
		// The Prometheus operator's pod makes that Service, beside each Prometheus that names no other.
		Expect(get("prometheus", "prometheus/kube-prometheus-stack-prometheus", "{.spec.listenLocal}{.spec.serviceName}")()).To(Equal("false"))

		s.Run("--kubeconfig", s.Path(sandbox.TargetKubeconfig), "--namespace", "default", "apply", "-f", "../../kubernetes/gpu/hpa.yaml")
		metric := get("default", "hpa/inference", "{.spec.metrics[0].pods.metric.name}")()
		Expect(get("prometheus", "configmap/prometheus-adapter", "{.data.config\\.yaml}")()).
			To(shoot.Containing("as: "+metric, "DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_DEV_FB_USED", "exported_pod:"))
		Expect(get("default", "apiservices", "{.items[*].metadata.name}")()).
			To(And(ContainSubstring("v1beta1.custom.metrics.k8s.io"), Not(ContainSubstring(" v1beta1.metrics.k8s.io"))))
	})

	DescribeTable("take the sample settings",
		func(sample, path, want string) {
			use(sample, true)
			Eventually(policy(path)).WithTimeout(stepTimeout).Should(Equal(want))
		},
		Entry(nil, "settings-vgpu.yaml", "{.spec.driver.version} {.spec.driver.imagePullSecrets[0]} {.spec.driver.licensingConfig.secretName}", "580.95.05-grid vgpu-registry vgpu-license"),
		Entry(nil, "settings-garden-linux.yaml", "{.spec.driver.usePrecompiled} {.spec.toolkit.installDir}", "true /opt/nvidia"),
		Entry(nil, "settings-air-gapped.yaml", "{.spec.migManager.repository} {.spec.driver.manager.repository}", "registry.example.com/nvidia registry.example.com/nvidia"),
	)

	It("then pull every image of their own pods from the mirror", func() {
		for _, namespace := range []string{"prometheus", "gpu-operator"} {
			images := get(namespace, "deployments,daemonsets,prometheuses", "{..image}")
			Eventually(func() []string { return strings.Fields(images()) }).Should(HaveEach(HavePrefix("registry.example.com/")))
		}
	})
})
