package operator_test

import (
	"context"
	"os"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/csi/config"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/csi/contract"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/rendered"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
)

const (
	csiControllerName = "vcd-csi-controller"
	csiNodeName       = "vcd-csi-node"

	// csiInTarget holds the values of the second release, in the cluster whose volumes are served.
	csiInTarget = "target: {rightsOnly: true}\ncsi: {enabled: true, node: {image: node}}"
)

// withCSI returns values that switch the CSI driver on, with further keys of its own and of its node plugin.
func withCSI(keys, nodeKeys string) string {
	return image + "csi: {enabled: true, secretName: vcd, config: {cluster: '1.30', vmware: {clusterID: old}}, node: {image: node, " + nodeKeys + "}, " + keys + "}\n"
}

func csiNodePod(manifest string) corev1.PodTemplateSpec {
	GinkgoHelper()
	sets := rendered.Objects[appsv1.DaemonSet](manifest, "DaemonSet")
	Expect(sets).To(HaveLen(1))
	return sets[0].Spec.Template
}

var _ = Describe("The chart's CSI driver", func() {
	It("is left out by default, and says which value it lacks", func() {
		Expect(render("any", image)).NotTo(ContainSubstring("csi"))
		for values, message := range map[string]string{
			image + "csi: {enabled: true, secretName: a, node: {image: a}}":        "set csi.config.cluster",
			image + "csi: {enabled: true, config: {cluster: a}, node: {image: a}}": "set csi.secretName",
			image + "csi: {enabled: true, secretName: a, config: {cluster: a}}":    "set csi.node.image",
			image + "csi: {config: {region: b}}":                                   "region",
			withCSI("storageClass: {reclaimPolicy: retain}", ""):                   "Retain",
			withCSI("storageClass: {parameters: {storagePolicy: 1}}", ""):          "storagePolicy",
			withCSI("", "kubeletDir: kubelet"):                                     "kubeletDir",
			withCSI("", "") + "target: {mode: none}":                               "needs a cluster to serve",
			withCSI("", "") + "target: {mode: kubeconfig, secretName: a}":          "set csi.kubeconfigSecretName",
		} {
			Expect(render("any", values)).Error().To(MatchError(ContainSubstring(message)), values)
		}
	})

	It("gets a configuration that it can read, and a new pod when that changes", func() {
		manifest := must(render("nodes", withCSI("", "")))
		written := rendered.Objects[corev1.ConfigMap](manifest, "ConfigMap")[0].Data["config.yaml"]
		Expect(config.Parse([]byte(written))).To(And(HaveField("Namespace", "nodes"), HaveField("Cluster", "1.30"), HaveField("VMware.ClusterID", "old")))
		other := must(render("other", withCSI("", "")))
		Expect(deploymentPod(manifest, csiControllerName).Annotations).NotTo(Equal(deploymentPod(other, csiControllerName).Annotations))
	})

	It("runs the controller of csi-controller.yaml", func() {
		plain := deploymentPod(sample("csi-controller.yaml"), csiControllerName).Spec
		pod := deploymentPod(must(render("any", withCSI("", ""))), csiControllerName).Spec
		plain.Containers[0].Image = pod.Containers[0].Image
		Expect(pod.Containers).To(Equal(plain.Containers))
		Expect(pod).To(And(HaveField("Volumes", plain.Volumes), HaveField("Tolerations", plain.Tolerations), HaveField("DNSPolicy", plain.DNSPolicy),
			HaveField("Affinity.NodeAffinity", plain.Affinity.NodeAffinity), HaveField("Affinity.PodAntiAffinity", Not(BeNil()))))
	})

	It("runs the node plugin of csi-node.yaml, which gets no Secret", func() {
		plain := csiNodePod(sample("csi-node.yaml")).Spec
		plain.Containers[0].Image = "node"
		for _, values := range []string{withCSI("", ""), csiInTarget} {
			Expect(csiNodePod(must(render("any", values))).Spec).To(Equal(plain), values)
		}
		Expect(plain.Volumes).To(HaveEach(HaveField("HostPath", Not(BeNil()))))
		Expect(rulesOf(sample("rbac-csi.yaml"), csiNodeName)).To(ConsistOf(ConsistOf(HaveField("Resources", ConsistOf("nodes")))))
	})

	It("follows a kubelet that keeps its files elsewhere", func() {
		manifest := must(render("any", withCSI("", "kubeletDir: /data/kubelet/")))
		Expect(manifest).NotTo(ContainSubstring("/var/lib/kubelet"))
		Expect(csiNodePod(manifest).Spec.Containers[1].Args).To(ContainElement(HaveSuffix("=/data/kubelet/plugins/" + contract.DriverName + "/csi.sock")))
	})

	It("runs the versions of the controller's sidecars that the tests run", func() {
		required := string(must(os.ReadFile("../../go.mod")))
		for _, sidecar := range deploymentPod(sample("csi-controller.yaml"), csiControllerName).Spec.Containers[1:] {
			_, version, _ := strings.Cut(sidecar.Image, ":")
			Expect(required).To(MatchRegexp(`/external-%s/v\d+ %s\s`, strings.TrimPrefix(sidecar.Name, "csi-"), version))
		}
	})

	It("brings the CSIDriver, the default StorageClass and the rights of the plain manifests to the cluster that it serves", func() {
		drivers := rendered.Objects[storagev1.CSIDriver](sample("csi-driver.yaml"), "CSIDriver")
		Expect(drivers).To(ConsistOf(And(HaveField("Name", contract.DriverName), HaveField("Spec.FSGroupPolicy", HaveValue(Equal(storagev1.FileFSGroupPolicy))))))
		for _, values := range []string{withCSI("", ""), csiInTarget} {
			manifest := must(render("any", values))
			Expect(rendered.Objects[storagev1.CSIDriver](manifest, "CSIDriver")).To(Equal(drivers))
			Expect(rendered.Objects[storagev1.StorageClass](manifest, "StorageClass")).To(Equal(rendered.Objects[storagev1.StorageClass](sample("storage-class.yaml"), "StorageClass")))
			for _, name := range []string{csiControllerName, csiNodeName} {
				Expect(rulesOf(manifest, name)).To(And(Not(BeEmpty()), Equal(rulesOf(sample("rbac-csi.yaml"), name))))
				bindings := rendered.Objects[rbacv1.RoleBinding](manifest, "RoleBinding", "ClusterRoleBinding")
				Expect(bindings).To(ContainElement(HaveField("RoleRef.Name", "any:"+name), &bindings))
				Expect(bindings).To(And(HaveLen(len(rulesOf(manifest, name))),
					HaveEach(HaveField("Subjects", ConsistOf(rbacv1.Subject{Kind: "ServiceAccount", Namespace: "any", Name: name})))))
			}
		}
		Expect(rendered.Objects[appsv1.Deployment](must(render("any", csiInTarget)), "Deployment")).To(BeEmpty())
	})

	DescribeTable("brings only the controller to another cluster, with a kubeconfig for each container", func(mode string) {
		manifest := must(render("any", withCSI("kubeconfigSecretName: b", "")+"target: {secretName: a, mode: "+mode+"}"))
		Expect(rendered.Objects[metav1.TypeMeta](manifest, "DaemonSet", "CSIDriver", "StorageClass")).To(BeEmpty())
		Expect(rulesOf(manifest, csiControllerName)).To(BeEmpty())
		Expect(deploymentPod(manifest, csiControllerName).Spec).To(And(HaveField("AutomountServiceAccountToken", HaveValue(BeFalse())), HaveField("Containers", HaveEach(And(
			HaveField("Args", ContainElement(HavePrefix("--kubeconfig="))), HaveField("VolumeMounts", ContainElement(HaveField("Name", "target"))),
		)))))
	}, Entry(nil, "kubeconfig"), Entry(nil, "gardener"))

	It("shapes the StorageClass, or leaves it out", func() {
		manifest := must(render("any", withCSI("storageClass: {name: gold, default: false, reclaimPolicy: Retain, parameters: {storagePolicy: '*'}}", "")))
		Expect(rendered.Objects[storagev1.StorageClass](manifest, "StorageClass")).To(ConsistOf(And(HaveField("Name", "gold"), HaveField("Annotations", ConsistOf("false")),
			HaveField("ReclaimPolicy", HaveValue(Equal(corev1.PersistentVolumeReclaimRetain))), HaveField("Parameters", HaveKeyWithValue("storagePolicy", "*")))))
		Expect(render("any", withCSI("storageClass: {enabled: false}", ""))).NotTo(ContainSubstring("kind: StorageClass"))
	})

	It("makes the scheduler wait for figures of capacity only if the provisioner may write them", func() {
		manifest := must(render("any", withCSI("storageCapacity: true", "")))
		Expect(rendered.Objects[storagev1.CSIDriver](manifest, "CSIDriver")[0].Spec.StorageCapacity).To(HaveValue(BeTrue()))
		Expect(deploymentPod(manifest, csiControllerName).Spec.Containers).To(ContainElement(And(HaveField("Name", "csi-provisioner"),
			HaveField("Args", ContainElement("--enable-capacity")), HaveField("Env", ConsistOf(corev1.EnvVar{Name: "NAMESPACE", Value: "kube-system"})))))
		Expect(rulesOf(manifest, csiControllerName)["kube-system"]).To(ContainElement(HaveField("Resources", ConsistOf("csistoragecapacities"))))
	})

	It("has each kind of pod scraped through a Service of its own", func() {
		manifest := must(render("any", withCSI("", "")+"serviceMonitor: {enabled: true}"))
		Expect(strings.Count(manifest, "kind: ServiceMonitor")).To(Equal(3))
		for name, pod := range map[string]corev1.PodTemplateSpec{csiControllerName: deploymentPod(manifest, csiControllerName), csiNodeName: csiNodePod(manifest)} {
			selecting := slices.DeleteFunc(rendered.Objects[corev1.Service](manifest, "Service"), func(service corev1.Service) bool {
				return !labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels))
			})
			Expect(selecting).To(ConsistOf(And(HaveField("Name", name), HaveField("Spec.Ports", ConsistOf(HaveField("Port", pod.Spec.Containers[0].Ports[0].ContainerPort))))))
		}
	})

	DescribeTable("makes objects that the API server admits, and a controller that the restricted standard does", func(ctx context.Context, namespace, values string) {
		meta := metav1.ObjectMeta{Name: namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}
		must(s.Control.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{}))
		manifest := must(render(namespace, values))
		kubectl(ctx, sandbox.ControlKubeconfig, manifest, "apply", "-f", "-")
		pod := deploymentPod(manifest, csiControllerName)
		pod.Name = "pod"
		must(s.Control.CoreV1().Pods(namespace).Create(ctx, &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, metav1.CreateOptions{}))
	},
		Entry("for its own cluster", "csi-local", withCSI("storageCapacity: true", "")),
		Entry("under Gardener", "csi-gardener", withCSI("", "")+"target: {mode: gardener, secretName: generic}\npodLabels: {a: b}"),
	)

	It("has a CSIDriver that can be applied over VMware's", func(ctx context.Context) {
		const vmwares = "apiVersion: storage.k8s.io/v1\nkind: CSIDriver\nmetadata: {name: " + contract.DriverName + "}\nspec: {attachRequired: true, podInfoOnMount: false}"
		kubectl(ctx, sandbox.TargetKubeconfig, vmwares, "apply", "-f", "-")
		kubectl(ctx, sandbox.TargetKubeconfig, sample("csi-driver.yaml"), "apply", "-f", "-")
		Expect(s.Target.StorageV1().CSIDrivers().Get(ctx, contract.DriverName, metav1.GetOptions{})).To(HaveField("Spec.FSGroupPolicy", HaveValue(Equal(storagev1.FileFSGroupPolicy))))
	})
})
