package gpu

import (
	"regexp"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const (
	migConfigLabel = "nvidia.com/mig.config"
	// migDeployLabel selects the Nodes of the MIG manager's DaemonSet.
	migDeployLabel = "nvidia.com/gpu.deploy.mig-manager"
	// migDisabled is the layout that leaves each GPU whole.
	migDisabled = "all-disabled"
)

// migStrategy is the value mig.strategy of the GPU operator, which is one for the whole cluster.
type migStrategy string

const (
	migSingle migStrategy = "single"
	migMixed  migStrategy = "mixed"
)

// uniformMIG matches the MIG manager's layouts that cut every GPU into equal slices.
var uniformMIG = regexp.MustCompile(`^all-\d+g\.\d+gb([.+-]\w+)*$`)

// strategyFor returns the simplest strategy that serves all layouts. Single
// serves whole GPUs too, and different slices as long as each Node has one kind.
// The strategy "none" is never right: it hides the slice of a MIG-backed vGPU, which no label reveals.
func strategyFor(configs []string) migStrategy {
	for _, config := range configs {
		if splitsGPU(config) && !uniformMIG.MatchString(config) {
			return migMixed
		}
	}
	return migSingle
}

func splitsGPU(config string) bool { return config != "" && config != migDisabled }

// asksInVain reports whether a node template names a layout that nothing will apply. The operator
// starts no MIG manager on a vGPU, unless the Node's labels ask for one.
func asksInVain(nodeLabels map[string]string) bool {
	return splitsGPU(nodeLabels[migConfigLabel]) && nodeLabels[migDeployLabel] != "true"
}

// warnOfLayouts tells each class whose pools ask for a layout in vain.
func (l *Loop) warnOfLayouts(all pools) {
	l.tell(pools{classes: all.unsplit}, "layout", corev1.EventTypeWarning, "MIGLabelIgnored",
		"A pool of this class has the label "+migConfigLabel+", which does not split a vGPU; remove it, and name a MIG-backed vGPU policy in vGpuId to get a slice")
}

// pools is what the classes, deployments and Machines say about GPUs.
type pools struct {
	// classes are the names of the GPU classes, sorted.
	classes  []string
	strategy migStrategy
	// unsplit are the classes with a pool that asks for a layout in vain, sorted.
	unsplit []string
	// taints are those of the GPU pools' node templates that keep pods away.
	taints []corev1.Taint
	// doubtful is true if a class is invalid, and so may be a GPU class with a misspelt key.
	doubtful bool
}

func (p pools) equal(other pools) bool {
	return slices.Equal(p.classes, other.classes) && p.strategy == other.strategy && p.doubtful == other.doubtful &&
		slices.Equal(p.taints, other.taints) && slices.Equal(p.unsplit, other.unsplit)
}

func isGPUClass(class *v1alpha1.MachineClass) bool {
	if class == nil || !api.Serves(class) {
		return false
	}
	spec, _ := api.DecodeProviderSpecFromMachineClass(class)
	return spec.GPU
}

// survey counts deployments, so that a pool at zero has its say, and Machines,
// so that the old ones keep theirs until a roll has ended.
func (l *Loop) survey() pools {
	var p pools
	for _, class := range l.Store.CachedClasses() {
		if isGPUClass(class) {
			p.classes = append(p.classes, class.Name)
		} else if _, err := api.DecodeProviderSpecFromMachineClass(class); err != nil && api.Serves(class) {
			p.doubtful = true
		}
	}
	slices.Sort(p.classes)

	var configs []string
	note := func(spec v1alpha1.MachineSpec) {
		if slices.Contains(p.classes, spec.Class.Name) {
			configs = append(configs, spec.NodeTemplateSpec.Labels[migConfigLabel])
			p.taints = append(p.taints, spec.NodeTemplateSpec.Spec.Taints...)
			if asksInVain(spec.NodeTemplateSpec.Labels) {
				p.unsplit = append(p.unsplit, spec.Class.Name)
			}
		}
	}
	deployments, _ := l.Deployments.List(labels.Everything()) // a cache cannot fail
	for _, deployment := range deployments {
		note(deployment.Spec.Template.Spec)
	}
	for _, machine := range l.Store.CachedMachines() {
		note(machine.Spec)
	}
	p.unsplit = slices.Compact(slices.Sorted(slices.Values(p.unsplit)))
	p.strategy, p.taints = strategyFor(configs), barringTaints(p.taints)
	return p
}
