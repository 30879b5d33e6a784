// Package pools tells which classes make GPU nodes, and sums up what their pools ask of the GPU operator.
package pools

import (
	"cmp"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	machinelisters "github.com/gardener/machine-controller-manager/pkg/client/listers/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/settings"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// Summary is what the classes, deployments and Machines say about GPUs.
type Summary struct {
	// Classes are the names of the GPU classes, sorted.
	Classes  []string
	Strategy MIGStrategy
	// Unsplit are the classes with a pool that asks for a layout in vain, sorted.
	Unsplit []string
	// Taints are those of the GPU pools' node templates that keep pods away.
	Taints []corev1.Taint
	// Doubtful is true if a class is invalid, and so may be a GPU class with a misspelt key.
	Doubtful bool
}

func (p Summary) Equal(other Summary) bool {
	return slices.Equal(p.Classes, other.Classes) && p.Strategy == other.Strategy && p.Doubtful == other.Doubtful &&
		slices.Equal(p.Taints, other.Taints) && slices.Equal(p.Unsplit, other.Unsplit)
}

func IsGPUClass(class *v1alpha1.MachineClass) bool {
	if class == nil || !api.Serves(class) {
		return false
	}
	spec, _ := api.DecodeProviderSpecFromMachineClass(class)
	return spec.GPU
}

// Survey counts deployments, so that a pool at zero has its say, and Machines,
// so that the old ones keep theirs until a roll has ended.
func Survey(cluster *store.Store, deploymentLister machinelisters.MachineDeploymentLister) Summary {
	var p Summary
	for _, class := range cluster.CachedClasses() {
		if IsGPUClass(class) {
			p.Classes = append(p.Classes, class.Name)
		} else if _, err := api.DecodeProviderSpecFromMachineClass(class); err != nil && api.Serves(class) {
			p.Doubtful = true
		}
	}
	slices.Sort(p.Classes)

	var configs []string
	note := func(spec v1alpha1.MachineSpec) {
		if slices.Contains(p.Classes, spec.Class.Name) {
			configs = append(configs, spec.NodeTemplateSpec.Labels[MIGConfigLabel])
			p.Taints = append(p.Taints, spec.NodeTemplateSpec.Spec.Taints...)
			if asksInVain(spec.NodeTemplateSpec.Labels) {
				p.Unsplit = append(p.Unsplit, spec.Class.Name)
			}
		}
	}
	deployments, _ := deploymentLister.List(labels.Everything()) // a cache cannot fail
	for _, deployment := range deployments {
		note(deployment.Spec.Template.Spec)
	}
	for _, machine := range cluster.CachedMachines() {
		note(machine.Spec)
	}
	p.Unsplit = slices.Compact(slices.Sorted(slices.Values(p.Unsplit)))
	p.Strategy, p.Taints = strategyFor(configs), barringTaints(p.Taints)
	return p
}

// barringTaints returns the taints that keep pods off a Node, each once and sorted. Their values
// are dropped, so that a new value does not upgrade a release.
func barringTaints(all []corev1.Taint) (taints []corev1.Taint) {
	for _, taint := range all {
		if taint.Effect == corev1.TaintEffectNoSchedule || taint.Effect == corev1.TaintEffectNoExecute {
			taints = append(taints, corev1.Taint{Key: taint.Key, Effect: taint.Effect})
		}
	}
	slices.SortFunc(taints, func(a, b corev1.Taint) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Effect, b.Effect))
	})
	return slices.Compact(taints)
}

// Node is a Node with its Machine, and the settings that apply to it.
type Node struct {
	*corev1.Node
	Machine  *v1alpha1.Machine
	Settings settings.Nodes
}
