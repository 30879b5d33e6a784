package machines_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func onlyNode() corev1.Node {
	GinkgoHelper()
	nodes := s.Nodes()
	Expect(nodes).To(HaveLen(1))
	return nodes[0]
}

// marks returns a Node's labels, annotations and taints under example.com.
func marks(node corev1.Node) (found []string) {
	add := func(kind, key, value string) {
		if name, ok := strings.CutPrefix(key, "example.com/"); ok {
			found = append(found, fmt.Sprintf("%s %s=%s", kind, name, value))
		}
	}
	for key, value := range node.Labels {
		add("label", key, value)
	}
	for key, value := range node.Annotations {
		add("annotation", key, value)
	}
	for _, taint := range node.Spec.Taints {
		add("taint", taint.Key, taint.Value)
	}
	return found
}

// thrice returns each "name=value" as a label, an annotation and a taint.
func thrice(pairs ...string) (all []string) {
	for _, pair := range pairs {
		all = append(all, "label "+pair, "annotation "+pair, "taint "+pair)
	}
	return all
}

func templateOf(values map[string]string) (template v1alpha1.NodeTemplateSpec) {
	for name, value := range values {
		key := "example.com/" + name
		metav1.SetMetaDataLabel(&template.ObjectMeta, key, value)
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, key, value)
		template.Spec.Taints = append(template.Spec.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule})
	}
	return template
}

var _ = Describe("A Node", func() {
	It("follows the labels, annotations and taints of its pool's template, and keeps all else", func(ctx context.Context) {
		nodes, pools := s.Target.CoreV1().Nodes(), s.API().MachineDeployments(s.Namespace)
		currentMarks := func() []string { return marks(onlyNode()) }
		s.AddClass("small", nil)
		s.AddPool("pool", "small", 1, func(pool *v1alpha1.MachineDeployment) {
			pool.Spec.Template.Spec.NodeTemplateSpec = templateOf(map[string]string{"changed": "old", "removed": "old"})
		})
		name := s.AwaitRunning(1)[0].Name
		Eventually(currentMarks).Should(ConsistOf(thrice("changed=old", "removed=old")))
		// The API server taints a new Node as not ready, and a stand-in lifts that.
		Eventually(onlyNode).Should(HaveField("Spec.Taints", HaveLen(2)))

		Expect(nodes.Patch(ctx, name, types.JSONPatchType, []byte(`[
			{"op": "add", "path": "/metadata/labels/example.com~1foreign", "value": "theirs"},
			{"op": "add", "path": "/metadata/annotations/example.com~1foreign", "value": "theirs"},
			{"op": "add", "path": "/spec/taints/-", "value": {"key": "example.com/foreign", "value": "theirs", "effect": "NoSchedule"}},
			{"op": "add", "path": "/spec/podCIDR", "value": "100.96.0.0/24"},
			{"op": "add", "path": "/spec/unschedulable", "value": true}
		]`), metav1.PatchOptions{})).Error().NotTo(HaveOccurred())
		before := onlyNode()

		template, err := json.Marshal(templateOf(map[string]string{"changed": "new", "added": "new"}))
		Expect(err).NotTo(HaveOccurred())
		patch := fmt.Appendf(nil, `[{"op": "replace", "path": "/spec/template/spec/nodeTemplate", "value": %s}]`, template)
		Expect(pools.Patch(ctx, "pool", types.JSONPatchType, patch, metav1.PatchOptions{})).Error().NotTo(HaveOccurred())
		Eventually(currentMarks).Should(ConsistOf(thrice("changed=new", "added=new", "foreign=theirs")))

		after := onlyNode()
		before.Spec.Taints, after.Spec.Taints = nil, nil
		Expect(after.UID).To(Equal(before.UID))
		Expect(after.Spec).To(Equal(before.Spec))
		Expect(after.Status).To(Equal(before.Status))
		Expect(after.Labels).To(HaveKeyWithValue(corev1.LabelHostname, name))
	})

	It("is not waited for without a target cluster, where a Machine gets its VM's address instead", func() {
		s.UseFlags("--target-kubeconfig=none")
		for _, mode := range []string{"pool", "dhcp"} {
			s.AddClass(mode, shoot.Spec{"ipMode": mode})
			s.AddMachine(mode, mode)
		}

		for name, mode := range map[string]string{"pool": "POOL", "dhcp": "DHCP"} {
			Eventually(s.Machine(name)).Should(shoot.InPhase(v1alpha1.MachineAvailable))
			var nic vcdsim.NIC
			Expect(s.VM(name).NICs).To(ContainElement(HaveField("Mode", mode), &nic))
			Expect(s.Machine(name)()).To(HaveField("Status.Addresses", ConsistOf(
				corev1.NodeAddress{Type: corev1.NodeHostName, Address: name},
				corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: nic.IP},
			)))
		}

		s.Run("delete", "machines", "--all", "--wait=false")
		s.AwaitRunning(0)
	})

	It("that fails keeps its Machine and VM if it is preserved, and can return", func() {
		s.AddClass("small", shoot.Spec{"repair": false})
		s.AddPool("pool", "small", 1)
		name := s.AwaitRunning(1)[0].Name
		s.Run("annotate", "machine", name, "node.machine.sapcloud.io/preserve=when-failed")
		s.UseFlags(shoot.FailAtOnce, shoot.SweepOften, shoot.NoVMIsYoung)

		Expect(s.VCD.PowerOff(name)).To(Succeed())
		Eventually(s.Machine(name)).Should(And(shoot.InPhase(v1alpha1.MachineFailed), HaveField("Status.CurrentStatus.PreserveExpiryTime", Not(BeNil()))))
		s.AwaitSweep(name)
		Expect(s.VM(name).Status).To(Equal("POWERED_OFF"))

		Expect(s.VCD.PowerOn(name)).To(Succeed())
		s.AwaitRunning(1, HaveField("Name", name))
	})
})
