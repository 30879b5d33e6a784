package gpu_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/standin"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("The sample GPU pool", Label("fast"), Ordered, func() {
	var worker string

	BeforeAll(func() {
		forgetCRDs()
		start(settings{})
	})

	It("is the first to bring charts to a cluster", func() {
		downloads := s.Charts.Requests()
		s.AddClass("plain", shoot.Spec{"vGPU": "none"})
		s.AddMachine("plain", "plain")
		s.AwaitRunning(1)

		Expect(s.VM("plain").GPUPolicy).To(BeEmpty())
		Expect(s.Charts.Requests()).To(Equal(downloads))
		Expect(metrics()).NotTo(ContainSubstring("mcm_vcd_gpu_release{"))
	})

	It("gets its vGPU, three releases, and a Node that pods must wait for", func() {
		s.GPUs.Withhold(standin.AllNodes)
		s.ApplySamples("gpu/machine-class.yaml", "gpu/machine-deployment.yaml")
		awaitCurrent()
		Expect(releases()).To(installedOnce(stack, operator, adapter))
		Eventually(s.Events("vcd-gpu")).Should(told("Normal ChartDeployed", operator, charts.Version))

		worker = s.AwaitRunning(2)[0].Name
		Expect(s.VM(worker).GPUPolicy).To(Equal(vcdsim.GPUPolicy))
		Eventually(node(worker)).Should(beTainted())
		Expect(wasTainted("plain")).To(BeFalse())
	})

	It("has charts that tolerate the taint", func() {
		apps := s.Target.AppsV1()
		tolerant := HaveField("Spec.Template.Spec.Tolerations", ContainElement(
			corev1.Toleration{Key: startupTaint.Key, Operator: corev1.TolerationOpExists, Effect: startupTaint.Effect}))
		Expect(must(apps.Deployments("prometheus").List(ctx, metav1.ListOptions{})).Items).To(HaveExactElements(tolerant, tolerant))
		Expect(must(apps.DaemonSets("gpu-operator").List(ctx, metav1.ListOptions{})).Items).To(HaveExactElements(
			And(tolerant, HaveField("Spec.Template.Spec.Tolerations", ContainElement(HaveField("Key", wholeGPU))))))
	})

	It("has the exporter wired to Prometheus, and that to the adapter", func() {
		Expect(exporterMonitorLabels()).To(HaveKeyWithValue("release", charts.Stack))

		var service corev1.Service
		Expect(must(s.Target.CoreV1().Services("prometheus").List(ctx, metav1.ListOptions{})).Items).To(ContainElement(Not(BeZero()), &service))
		Expect(adapterArgs("prometheus")).To(ContainElement(
			fmt.Sprintf("--prometheus-url=http://%s.prometheus.svc:%d", service.Name, service.Spec.Ports[0].Port)))
		Expect(must(s.Target.CoreV1().ConfigMaps("prometheus").Get(ctx, charts.Adapter, metav1.GetOptions{})).Data["config.yaml"]).To(
			shoot.Containing("DCGM_FI_DEV_GPU_UTIL", "gpu_utilization", "DCGM_FI_DEV_FB_USED", "gpu_memory_used_bytes", "exported_pod"))
	})

	It("takes pods once the GPU is allocatable", func() {
		s.GPUs.Withhold(nil)
		Eventually(node(worker)).Should(offer(wholeGPU))
		Eventually(s.Events(worker)).Should(told("Normal GPUReady"))
	})

	It("is neither written to nor tainted by a new controller, even with its GPU lost", func() {
		s.GPUs.Withhold(standin.AllNodes)
		Eventually(node(worker)).Should(haveAllocatable(wholeGPU, "0"))
		writes, downloads := chartWrites(), s.Charts.Requests()
		Expect(writes).NotTo(BeZero(), "the installs were writes")

		start(settings{nodes: values{"timeout": "1ms", "replace": true}})
		awaitCurrent()
		awaitReconcile(worker)

		Expect(chartWrites()).To(Equal(writes))
		Expect(s.Charts.Requests()).To(Equal(downloads))
		Expect(node(worker)()).NotTo(beTainted())
		Expect(s.Machine(worker)()).To(HaveField("DeletionTimestamp", BeNil()))
		Expect(metrics()).To(overdue(0))
	})

	It("leaves the releases in place when it goes", func() {
		before := records()
		s.Run("delete", "machinedeployment", "gpu", "--wait=false")
		s.AwaitRunning(1)
		deleteClass("vcd-gpu")
		Eventually(metrics).ShouldNot(ContainSubstring("mcm_vcd_gpu_release{"))

		addGPUClass("next")
		awaitCurrent()
		Expect(records()).To(ConsistOf(before))
	})
})

var _ = Describe("Two GPU pools that are made at once", func() {
	It("get a policy each, by name or by ID, and share one set of releases", func() {
		start(settings{})
		id := sizedPolicy[strings.LastIndex(sizedPolicy, ":")+1:]
		addGPUPool("a100", 1)
		s.AddClass("t4", shoot.Spec{"vGpuId": id, "vCPU": nil, "vAppName": nil})
		s.AddPool("t4", "t4", 1)

		s.AwaitRunning(2)
		Expect(s.VCD.VMs()).To(HaveExactElements(
			And(HaveField("GPUPolicy", vcdsim.GPUPolicy), HaveField("CPUs", 4)),
			And(HaveField("GPUPolicy", "t4-16q"), HaveField("CPUs", 16)),
		))
		Eventually(s.Nodes).Should(HaveEach(offer(wholeGPU)))
		for _, class := range []string{"a100", "t4"} {
			Eventually(s.Events(class)).Should(told("ChartDeployed", adapter))
		}
		Expect(releases()).To(installedOnce(stack, operator, adapter))
	})
})

func exporterMonitorLabels() map[string]string {
	GinkgoHelper()
	return must(objects.Resource(serviceMonitors).Namespace("gpu-operator").Get(ctx, "nvidia-dcgm-exporter", metav1.GetOptions{})).GetLabels()
}

func adapterArgs(namespace string) []string {
	GinkgoHelper()
	return must(s.Target.AppsV1().Deployments(namespace).Get(ctx, charts.Adapter, metav1.GetOptions{})).Spec.Template.Spec.Containers[0].Args
}
