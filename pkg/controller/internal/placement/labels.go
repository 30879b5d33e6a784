package placement

import (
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
