package driver

import (
	"context"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Locations says, by name, where the VMs of the class's Machines run. One that a query does not show is left out.
func (d *Driver) Locations(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret) (map[string]spi.Location, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	c, err := d.open(machineClass, secret)
	if err != nil {
		return nil, err
	}
	byVDC, err := d.machinesByVDC(ctx, c)
	if err != nil {
		return nil, err
	}
	locations := map[string]spi.Location{}
	for vdcID, machines := range byVDC {
		found, err := c.vcd.Locations(ctx, vdcID)
		if err != nil {
			return nil, err
		}
		for _, machine := range machines {
			if id, _ := api.ParseProviderID(machine.Spec.ProviderID); id != "" && found[id] != (spi.Location{}) {
				locations[machine.Name] = found[id]
			}
		}
	}
	return locations, nil
}
