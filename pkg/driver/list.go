package driver

import (
	"context"
	"errors"
	"fmt"
	"strings"

	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// ownershipKeys are the metadata that every listing asks for, so that all share one.
var ownershipKeys = []string{metadataOwner, metadataMachine, metadataVMID}

// ListMachines returns this cluster's VMs in the class's VDC. MCM hands those
// without a Machine to DeleteMachine, so nothing else is ever listed.
func (d *Driver) ListMachines(ctx context.Context, req *mcm.ListMachinesRequest) (*mcm.ListMachinesResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	if !api.Serves(req.MachineClass) {
		return &mcm.ListMachinesResponse{}, nil
	}
	c, err := d.open(req.MachineClass, req.Secret)
	if err != nil {
		return nil, forMCM(err)
	}
	machines, err := d.list(ctx, c)
	if err != nil {
		return nil, forMCM(fmt.Errorf("list the VMs of cluster %s: %w", c.owner(), err))
	}
	d.withholdMassDeletion(c, machines)
	return &mcm.ListMachinesResponse{MachineList: machines}, nil
}

// list maps provider IDs to Machine names.
func (d *Driver) list(ctx context.Context, c *class) (map[string]string, error) {
	vdc, err := c.home(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := c.vcd.ListVMs(ctx, vdc.ID, ownershipKeys...)
	if err != nil {
		return nil, err
	}

	machines := map[string]string{}
	known := d.providerIDs()
	for _, vm := range listed {
		id := api.ProviderID(vm.ID)
		if c.owner().tagged(vm.ID, vm.Metadata) {
			machines[id] = vm.Metadata[metadataMachine]
			continue
		}
		// A Machine without a provider ID is still making its VM, which is then no orphan.
		if current, exists := known[vm.Name]; exists && current == "" {
			continue
		}
		marked, err := c.markedButUntagged(ctx, vm)
		if err != nil {
			return nil, err
		}
		if marked {
			machines[id] = vm.Name
		}
	}
	return machines, nil
}

// providerIDs maps the name of each cached Machine to its provider ID.
func (d *Driver) providerIDs() map[string]string {
	ids := map[string]string{}
	for _, machine := range d.cluster.CachedMachines() {
		ids[machine.Name] = machine.Spec.ProviderID
	}
	return ids
}

// markedButUntagged finds a VM whose Machine went between its clone and its
// tag. Only its description says so, and queries do not return that; so it
// costs a request, which is spent only on VMs in a vApp that the class would use.
func (c *class) markedButUntagged(ctx context.Context, listed spi.ListedVM) (bool, error) {
	inOurVApp := listed.VAppName == c.owner().ownVApp(listed.Name) || strings.EqualFold(listed.VAppName, c.spec.VAppName)
	if listed.Metadata[metadataOwner] != "" || !inOurVApp {
		return false, nil
	}
	description, err := c.vcd.Description(ctx, listed.ID)
	if errors.Is(err, spi.ErrForbidden) {
		return false, nil
	}
	return strings.Contains(description, c.owner().vmMark(listed.Name)), err
}
