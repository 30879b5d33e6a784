package gpu

import (
	"regexp"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const migConfigLabel = "nvidia.com/mig.config"

// migStrategy is the value mig.strategy of the GPU operator, which is one for the whole cluster.
type migStrategy string

const (
	migNone   migStrategy = "none"
	migSingle migStrategy = "single"
	migMixed  migStrategy = "mixed"
)

// uniformMIG matches the MIG manager's layouts that cut every GPU into equal slices.
var uniformMIG = regexp.MustCompile(`^all-\d+g\.\d+gb([.+-]\w+)*$`)

// strategyFor returns the simplest strategy that serves all layouts. Single
// serves whole GPUs too, and different slices as long as each Node has one kind.
func strategyFor(configs []string) migStrategy {
	strategy := migNone
	for _, config := range configs {
		switch {
		case config == "" || config == "all-disabled":
		case uniformMIG.MatchString(config):
			strategy = migSingle
		default:
			return migMixed
		}
	}
	return strategy
}

// pools is what the classes, deployments and Machines say about GPUs.
type pools struct {
	// classes are the names of the GPU classes, sorted.
	classes  []string
	strategy migStrategy
	// taints are those of the GPU pools' node templates that keep pods away.
	taints []corev1.Taint
	// doubtful is true if a class is invalid, and so may be a GPU class with a misspelt key.
	doubtful bool
}

func (p pools) equal(other pools) bool {
	return slices.Equal(p.classes, other.classes) && p.strategy == other.strategy && p.doubtful == other.doubtful &&
		slices.Equal(p.taints, other.taints)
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
		}
	}
	deployments, _ := l.Deployments.List(labels.Everything()) // a cache cannot fail
	for _, deployment := range deployments {
		note(deployment.Spec.Template.Spec)
	}
	for _, machine := range l.Store.CachedMachines() {
		note(machine.Spec)
	}
	p.strategy, p.taints = strategyFor(configs), barringTaints(p.taints)
	return p
}
