package pools

import (
	"cmp"
	"regexp"
)

const (
	// MIGConfigLabel names the layout that the MIG manager is to apply to a Node.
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

// uniformLayout matches the MIG manager's layouts that cut every GPU into equal slices.
var uniformLayout = regexp.MustCompile(`^all-\d+g\.\d+gb([.+-]\w+)*$`)

// strategyFor returns the simplest strategy that serves all layouts. "single" also serves whole GPUs, and different
// slices as long as each Node has only one kind. "none" is never right: it hides the slice of a MIG-backed vGPU, and no
// label tells us whether a pool has such a vGPU.
func strategyFor(layouts []string) MIGStrategy {
	for _, layout := range layouts {
		if splitsGPU(layout) && !uniformLayout.MatchString(layout) {
			return migMixed
		}
	}
	return migSingle
}

func splitsGPU(layout string) bool { return layout != "" && layout != migDisabled }

// layoutIsIgnored reports whether a node template names a layout that nothing will apply. The operator starts no MIG
// manager on a vGPU, unless the Node's labels ask for one.
func layoutIsIgnored(nodeLabels map[string]string) bool {
	return splitsGPU(nodeLabels[MIGConfigLabel]) && nodeLabels[MIGDeployLabel] != "true"
}

// LayoutIn returns the layout that a Node's labels name. As for the operator, no label means whole GPUs.
func LayoutIn(nodeLabels map[string]string) string {
	return cmp.Or(nodeLabels[MIGConfigLabel], migDisabled)
}
