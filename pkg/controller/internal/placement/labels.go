package placement

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/label"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// labelsOf has every key. An empty value means no label.
func labelsOf(at spi.Location) map[string]string {
	return map[string]string{
		api.LabelVDC:             label.Value(at.VDC),
		api.LabelVApp:            label.Value(at.VApp),
		api.LabelPlacementPolicy: label.Value(at.PlacementPolicy),
		api.LabelHost:            label.Value(at.Host),
	}
}

func (l *Loop) patch(ctx context.Context, node *corev1.Node, at spi.Location) error {
	var patch nodePatch
	patch.Metadata.Labels = map[string]*string{}
	for key, value := range labelsOf(at) {
		switch value {
		case node.Labels[key]:
		case "":
			patch.Metadata.Labels[key] = nil
		default:
			patch.Metadata.Labels[key] = &value
		}
	}
	if len(patch.Metadata.Labels) == 0 {
		return nil
	}
	return l.send(ctx, node, patch)
}
