package placement

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/label"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// labelsFor returns all the placement labels. An empty value means that the Node should not have that label.
func labelsFor(at spi.Location) map[string]string {
	return map[string]string{
		api.LabelVDC:             label.Value(at.VDC),
		api.LabelVApp:            label.Value(at.VApp),
		api.LabelPlacementPolicy: label.Value(at.PlacementPolicy),
		api.LabelHost:            label.Value(at.Host),
	}
}

// lostLabel reports whether a placement label that the Node had is now missing or different.
func lostLabel(before, after *corev1.Node) bool {
	for key := range labelsFor(spi.Location{}) {
		if before.Labels[key] != "" && before.Labels[key] != after.Labels[key] {
			return true
		}
	}
	return false
}

// setLabels sends no request if the Node's labels are right already.
func (l *Loop) setLabels(ctx context.Context, node *corev1.Node, at spi.Location) error {
	changes := map[string]*string{}
	for key, wanted := range labelsFor(at) {
		if wanted == node.Labels[key] {
			continue
		}
		if wanted == "" {
			changes[key] = nil
		} else {
			changes[key] = &wanted
		}
	}
	if len(changes) == 0 {
		return nil
	}
	var patch nodePatch
	patch.Metadata.Labels = changes
	return l.patchNode(ctx, node, patch)
}
