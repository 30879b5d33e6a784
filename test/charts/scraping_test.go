package charts_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/rendered"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

const allPrograms = mainValues + `serviceMonitor: {enabled: true}
cloudController: {enabled: true, secretName: vcd, config: {cluster: dev}}
csi: {enabled: true, secretName: vcd, config: {cluster: dev}, node: {image: own}}
autoscaler: {enabled: true, image: theirs, pools: [{name: workers, min: 0, max: 3}]}
`

// target is what the Prometheus operator would scrape for one endpoint of a ServiceMonitor.
type target struct {
	job       string
	endpoint  monitoringv1.Endpoint
	container corev1.Container
	port      int32
}

// program returns the label vcd_program that the endpoint gives its series.
func (t target) program() string {
	for _, rule := range t.endpoint.RelabelConfigs {
		if rule.TargetLabel == "vcd_program" {
			return *rule.Replacement
		}
	}
	return ""
}

func podsIn(manifest string) (pods []corev1.PodTemplateSpec) {
	GinkgoHelper()
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		var workload struct {
			Spec struct{ Template *corev1.PodTemplateSpec }
		}
		Expect(yaml.Unmarshal([]byte(document), &workload)).To(Succeed())
		if workload.Spec.Template != nil {
			pods = append(pods, *workload.Spec.Template)
		}
	}
	return pods
}

func containerAt(pod corev1.PodTemplateSpec, port int32) corev1.Container {
	GinkgoHelper()
	return theOne(pod.Spec.Containers, fmt.Sprint("container with port ", port), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == port })
	})
}

// targetsIn follows each ServiceMonitor to its Service, and on to a container. It fails if a link is broken.
func targetsIn(manifest string) (targets []target) {
	GinkgoHelper()
	for _, monitor := range rendered.Objects[monitoringv1.ServiceMonitor](manifest, "ServiceMonitor") {
		service := theOne(rendered.Objects[corev1.Service](manifest, "Service"), "Service for monitor "+monitor.Name, func(s corev1.Service) bool {
			return must(metav1.LabelSelectorAsSelector(&monitor.Spec.Selector)).Matches(labels.Set(s.Labels))
		})
		pod := theOne(podsIn(manifest), "pod for Service "+service.Name, func(p corev1.PodTemplateSpec) bool {
			return labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(p.Labels))
		})
		for _, endpoint := range monitor.Spec.Endpoints {
			port := theOne(service.Spec.Ports, "port named "+endpoint.Port, func(p corev1.ServicePort) bool { return p.Name == endpoint.Port })
			Expect(port.TargetPort).To(BeZero(), "the pod must have the port of Service %s", service.Name)
			targets = append(targets, target{service.Name, endpoint, containerAt(pod, port.Port), port.Port})
		}
	}
	return targets
}

// extensionTarget is what the seed's Prometheus makes of the annotations on the extension's pod.
func extensionTarget() target {
	GinkgoHelper()
	pod := podsIn(must(render(extensionChart, "any", extensionValues)))[0]
	Expect(pod.Annotations).To(HaveKeyWithValue("prometheus.io/scrape", "true"))
	port := int32(must(strconv.ParseInt(pod.Annotations["prometheus.io/port"], 10, 32)))
	return target{job: pod.Annotations["prometheus.io/name"], container: containerAt(pod, port), port: port}
}

var _ = Describe("The charts", func() {
	It("have each program scraped at the port on which it listens", func() {
		var found []string
		for _, t := range targetsIn(must(render(mainChart, "any", allPrograms))) {
			found = append(found, t.program()+" in "+t.container.Name)
			// The cloud controller is left at its default.
			if t.program() != "cloud-controller" {
				Expect(t.container.Args).To(ContainElement(MatchRegexp(`^--(port=|address=:|http-endpoint=:)%d$`, t.port)), t.program())
			}
		}
		Expect(found).To(ConsistOf(
			"manager in machine-controller-manager", "machine-controller in machine-controller-manager-vcd", "cloud-controller in cloud-controller",
			"csi-controller in csi-driver", "csi-node in csi-driver", "autoscaler in cluster-autoscaler",
		))
	})

	It("have no target whose silence no alert would report", func() {
		var asked []string
		for _, alert := range alertQueries() {
			for _, s := range alert.selectors() {
				if s.metric != "up" {
					continue
				}
				label, values := regexp.MustCompile(`\w+`).FindString(s.matchers), matches(`"(.*)"`, s.matchers)[0]
				for value := range strings.SplitSeq(values, "|") {
					asked = append(asked, label+"="+value)
				}
			}
		}

		scraped := []string{"job=" + extensionTarget().job}
		for _, t := range targetsIn(must(render(admissionChart, "any", admissionValues+"monitoring: true"))) {
			scraped = append(scraped, "job="+t.job)
		}
		for _, t := range targetsIn(must(render(mainChart, "any", allPrograms))) {
			scraped = append(scraped, "vcd_program="+t.program())
		}
		Expect(asked).To(ConsistOf(scraped))
	})
})
