package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// recent lets one listing serve the orphan sweeps that MCM starts, for every
// class, after each deleted Machine. Nothing is deleted without a direct read.
const recent = 5 * time.Second

// listing always asks for the same metadata, so that all callers share one query.
func (c *class) listing(ctx context.Context, vdcID string, maxAge time.Duration) ([]spi.ListedVM, error) {
	return c.vcd.ListVMs(ctx, vdcID, maxAge, metadataOwner, metadataMachine, metadataVMID, metadataClass, metadataStandby, metadataHandOver, metadataIdentity)
}

// ListMachines returns this cluster's VMs in the class's VDCs. MCM hands those
// without a Machine to DeleteMachine, so nothing else is ever listed.
func (d *Driver) ListMachines(ctx context.Context, req *mcm.ListMachinesRequest) (*mcm.ListMachinesResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	if !api.Serves(req.MachineClass) {
		return &mcm.ListMachinesResponse{}, nil
	}
	c, err := d.openAsOwner(ctx, req.MachineClass, req.Secret)
	if err != nil {
		return nil, forMCM(err)
	}
	machines, err := d.list(ctx, c)
	if err != nil {
		return nil, forMCM(fmt.Errorf("list the VMs of cluster %s: %w", c.owner(), err))
	}
	d.withholdMassDeletion(c, machines, d.noteOrphans(machines))
	return &mcm.ListMachinesResponse{MachineList: machines}, nil
}

// listAround returns all VMs of the VDCs that the class has used, and the vApps that it has, in lower case.
func (d *Driver) listAround(ctx context.Context, c *class) (listed []spi.ListedVM, vApps sets.Set[string], _ error) {
	vdc, err := c.home(ctx)
	if err != nil {
		return nil, nil, err
	}
	vdcs, vApps := sets.New(vdc.ID), sets.New(strings.ToLower(c.spec.VAppName))
	for _, at := range d.sweptSites(c) {
		vdcs.Insert(at.VDCID)
		vApps.Insert(strings.ToLower(at.VApp))
	}
	for _, id := range sets.List(vdcs) {
		vms, err := c.listing(ctx, id, recent)
		if err != nil {
			return nil, nil, err
		}
		listed = append(listed, vms...)
	}
	return listed, vApps, nil
}

// list maps provider IDs to Machine names.
func (d *Driver) list(ctx context.Context, c *class) (map[string]string, error) {
	listed, vApps, err := d.listAround(ctx, c)
	if err != nil {
		return nil, err
	}
	machines := map[string]string{}
	known := d.providerIDs()
	for _, entry := range d.allStandbys() {
		known[entry.Machine] = ""
	}
	// Once another cluster is seen to have the same name, a VM without an ID may be its.
	contested := len(c.owner().lookalikes(listed)) > 0
	for _, vm := range listed {
		id := api.ProviderID(vm.ID)
		doubtful := contested && c.owner().named(vm.ID, vm.Metadata) && vm.Metadata[metadataIdentity] == ""
		if doubtful || d.keepsStandby(c.owner(), vm.ID, vm.Metadata) {
			continue
		}
		if c.owner().tagged(vm.ID, vm.Metadata) {
			machines[id] = vm.Metadata[metadataMachine]
			continue
		}
		// A Machine without a provider ID, or a class, is still making its VM, which is then no orphan.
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
	for _, p := range d.placements(c.object.Name) {
		sites = append(sites, p.site)
	}
	return slices.DeleteFunc(sites, func(at site) bool { return !c.sweeps(at) })
}

// sweeps is false under a former value of cluster, which may have been given up because another cluster has it.
func (c *class) sweeps(at site) bool {
	return at.Cluster == c.spec.Cluster && c.reaches(at)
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
	vm, err := c.vcd.RecentVM(ctx, listed.ID)
	if errors.Is(err, spi.ErrForbidden) {
		return false, nil
	}
	return err == nil && c.owner().describes(vm, listed.Name), err
}
