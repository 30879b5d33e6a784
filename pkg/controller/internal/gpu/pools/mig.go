package pools

import (
	"cmp"
	"regexp"
)

const (
	MIGConfigLabel = "nvidia.com/mig.config"
	// MIGDeployLabel selects the Nodes of the MIG manager's DaemonSet.
	MIGDeployLabel = "nvidia.com/gpu.deploy.mig-manager"
	// migDisabled is the layout that leaves each GPU whole.
	migDisabled = "all-disabled"
)

// MIGStrategy is the value mig.strategy of the GPU operator, which is one for the whole cluster.
type MIGStrategy string

const (
	migSingle MIGStrategy = "single"
	migMixed  MIGStrategy = "mixed"
)

// uniformMIG matches the MIG manager's layouts that cut every GPU into equal slices.
var uniformMIG = regexp.MustCompile(`^all-\d+g\.\d+gb([.+-]\w+)*$`)

// strategyFor returns the simplest strategy that serves all layouts. Single
// serves whole GPUs too, and different slices as long as each Node has one kind.
// The strategy "none" is never right: it hides the slice of a MIG-backed vGPU, which no label reveals.
func strategyFor(configs []string) MIGStrategy {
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
	return splitsGPU(nodeLabels[MIGConfigLabel]) && nodeLabels[MIGDeployLabel] != "true"
}

// LayoutIn takes a missing label for whole GPUs, as the operator does.
func LayoutIn(nodeLabels map[string]string) string {
	return cmp.Or(nodeLabels[MIGConfigLabel], migDisabled)
}
