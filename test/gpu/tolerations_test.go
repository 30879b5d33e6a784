package gpu_test

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var _ = Describe("A pool's own taints", func() {
	tainted := func(key string, effect corev1.TaintEffect) func(*v1alpha1.MachineDeployment) {
		return func(pool *v1alpha1.MachineDeployment) {
			spec := &pool.Spec.Template.Spec.NodeTemplateSpec.Spec
			spec.Taints = append(spec.Taints, corev1.Taint{Key: key, Value: "training", Effect: effect})
		}
	}
	tolerated := func() (keys []string, err error) {
		plugin, err := s.Target.AppsV1().DaemonSets("gpu-operator").Get(ctx, "nvidia-device-plugin", metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		for _, toleration := range plugin.Spec.Template.Spec.Tolerations {
			keys = append(keys, toleration.Key)
		}
		return keys, nil
	}

	It("are tolerated by the operator's node pods alone, for as long as a GPU pool has them", func() {
		start(settings{})
		s.AddClass("plain", nil)
		s.AddPool("plain", "plain", 0, tainted("database", corev1.TaintEffectNoSchedule))
		addGPUClass("gpu")
		s.AddPool("training", "gpu", 1, tainted("dedicated", corev1.TaintEffectNoSchedule), tainted(wholeGPU, corev1.TaintEffectNoSchedule))
		Eventually(tolerated).Should(ConsistOf(wholeGPU, startupTaint.Key, "dedicated"))
		Eventually(node(awaitOnlyNode())).Should(haveAllocatable(wholeGPU, "1"))

		s.AddPool("batch", "gpu", 0, tainted("batch", corev1.TaintEffectNoExecute), tainted("costly", corev1.TaintEffectPreferNoSchedule))
		Eventually(tolerated).Should(ConsistOf(wholeGPU, startupTaint.Key, "dedicated", "batch"))
		s.Run("delete", "machinedeployment", "batch")
		Eventually(tolerated).Should(ConsistOf(wholeGPU, startupTaint.Key, "dedicated"))
		Expect(releases()).To(And(HaveKeyWithValue(stack, "1 deployed"), HaveKeyWithValue(adapter, "1 deployed")))
	})
})
