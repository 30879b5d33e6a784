package pools

import (
	"testing"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	machinelisters "github.com/gardener/machine-controller-manager/pkg/client/listers/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

func TestPools(t *testing.T) { looptest.RunSpecs(t, "GPU pools") }

var _ = DescribeTable("The MIG strategy",
	func(want MIGStrategy, configs ...string) { Expect(strategyFor(configs)).To(Equal(want)) },
	Entry(nil, migSingle),
	Entry(nil, migSingle, "", "all-disabled"),
	Entry(nil, migSingle, "", "all-1g.10gb", "all-3g.40gb", "all-1g.10gb.me"),
	Entry(nil, migMixed, "all-1g.10gb", "all-balanced"),
	Entry(nil, migMixed, "custom", "all-1g.10gb"),
)

var _ = Describe("A survey", func() {
	looptest.It("counts GPU pools at zero replicas, and the Machines that a roll has yet to replace", func(w *looptest.World) {
		var deployments machinelisters.MachineDeploymentLister
		w.Start(func() { deployments = w.Informers.Deployments.Lister() })
		w.AddClass("gpu", `"vGPU": "gpu"`)
		w.AddClass("plain")
		for _, name := range []string{"gpu", "plain"} {
			w.AddDeployment(name, name)
			looptest.Edit(w.Deployments(), name, func(d *v1alpha1.MachineDeployment) {
				d.Spec.Template.Spec.NodeTemplateSpec.Spec.Taints = []corev1.Taint{
					{Key: name, Value: "dropped", Effect: corev1.TaintEffectNoSchedule},
					{Key: "soft", Effect: corev1.TaintEffectPreferNoSchedule},
				}
			})
		}
		wanted := Summary{Classes: []string{"gpu"}, Strategy: migSingle, Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}}
		Expect(Survey(w.Store, deployments)).To(Equal(wanted))

		machine := looptest.NewMachine("old", "gpu")
		machine.Spec.NodeTemplateSpec.Labels = map[string]string{MIGConfigLabel: "all-balanced"}
		looptest.Create(w.Machines(), machine)
		w.AddClass("misspelt", `"memory": "lots"`, `"cluster": ""`)
		wanted.Strategy, wanted.ClassesWithIgnoredLayout, wanted.HasInvalidClass = migMixed, []string{"gpu"}, true
		Expect(Survey(w.Store, deployments)).To(Equal(wanted))
	})
})
