package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// ownershipKeys are the metadata that every listing asks for, so that all share one.
var ownershipKeys = []string{metadataOwner, metadataMachine, metadataVMID}

// ListMachines returns this cluster's VMs in the class's VDCs. MCM hands those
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
	vdcs, vApps := sets.New(vdc.ID), sets.New(strings.ToLower(c.spec.VAppName))
	for _, at := range d.sweptSites(c) {
		vdcs.Insert(at.VDCID)
		vApps.Insert(strings.ToLower(at.VApp))
	}
	var listed []spi.ListedVM
	for id := range vdcs {
		vms, err := c.vcd.ListVMs(ctx, id, ownershipKeys...)
		if err != nil {
			return nil, err
		}
		listed = append(listed, vms...)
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
		marked, err := c.markedButUntagged(ctx, vm, vApps)
		if err != nil {
			return nil, err
		}
		if marked {
			machines[id] = vm.Name
		}
	}
	return machines, nil
}

// sweptSites returns where the class has put VMs, which an edit may have made it forget.
func (d *Driver) sweptSites(c *class) []site {
	sites, _ := ledgerOf(c.object) // the vapp loop reports a bad one
	for _, machine := range d.cluster.CachedMachines() {
		if p, _ := placementOf(machine); p != nil && machine.Spec.Class.Name == c.object.Name {
			sites = append(sites, p.site)
		}
	}
	return slices.DeleteFunc(sites, func(at site) bool { return !c.sweeps(at) })
}

// sweeps is false under a former value of cluster, which may have been given up because another cluster has it.
func (c *class) sweeps(at site) bool {
	return at.Cluster == c.spec.Cluster && at.Host == c.secret.URL && strings.EqualFold(at.Org, c.secret.Org)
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
// costs a request, which is spent only on VMs in a vApp that the class has used.
func (c *class) markedButUntagged(ctx context.Context, listed spi.ListedVM, sharedVApps sets.Set[string]) (bool, error) {
	inOurVApp := listed.VAppName == c.owner().ownVApp(listed.Name) || sharedVApps.Has(strings.ToLower(listed.VAppName))
	if listed.Metadata[metadataOwner] != "" || !inOurVApp {
		return false, nil
	}
	description, err := c.vcd.Description(ctx, listed.ID)
	if errors.Is(err, spi.ErrForbidden) {
		return false, nil
	}
	return strings.Contains(description, c.owner().vmMark(listed.Name)), err
}
