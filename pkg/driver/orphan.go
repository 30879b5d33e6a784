package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// noteOrphans returns the provider IDs in a listing that no cached Machine has, and starts their wait.
func (d *Driver) noteOrphans(machines map[string]string) (orphans []string) {
	known := d.providerIDs()
	for providerID, name := range machines {
		vmID, _ := api.ParseProviderID(providerID)
		current, exists := known[name]
		hasMachine := exists && (current == "" || current == providerID)
		if hasMachine {
			d.orphans.forget(vmID)
			continue
		}
		d.orphans.note(vmID)
		orphans = append(orphans, providerID)
	}
	return orphans
}

// withholdMassDeletion takes all orphans out of a listing that has too many.
// That many at once means lost Machines more likely than leaked VMs.
func (d *Driver) withholdMassDeletion(c *class, machines map[string]string, orphans []string) {
	if len(orphans) <= d.options.MaxOrphans {
		return
	}
	for _, id := range orphans {
		delete(machines, id)
	}
	d.cluster.Eventf(c.object, corev1.EventTypeWarning, "TooManyOrphans",
		"%d VMs of cluster %s have no Machine, which is more than the %d that one sweep may remove, so none is removed; restore the Machines, delete the VMs by hand, or raise --max-orphan-deletions",
		len(orphans), c.owner(), d.options.MaxOrphans)
}

// deleteOrphan trusts nothing of MCM's finding, which rests on a cache and a
// listing, and has deleted live VMs on other clouds.
func (d *Driver) deleteOrphan(ctx context.Context, req *mcm.DeleteMachineRequest) error {
	c, err := d.openAsOwner(ctx, req.MachineClass, req.Secret)
	if err != nil {
		return err
	}
	name := req.Machine.Name
	id, ourScheme := api.ParseProviderID(req.Machine.Spec.ProviderID)
	if !ourScheme {
		return spared(name, "its provider ID is not this provider's")
	}
	vm, err := c.vcd.VM(ctx, id)
	if err != nil {
		return fmt.Errorf("read the orphan %q: %w", name, err)
	}
	if err := d.confirmOldAndOurs(ctx, c, name, vm); err != nil {
		return err
	}

	unclaimed := func() error { return d.confirmUnclaimed(ctx, name, vm) }
	if due := d.orphans.note(vm.ID).Add(d.options.CreationTimeout); time.Now().Before(due) {
		if err := unclaimed(); err != nil {
			return err
		}
		d.cluster.Eventf(c.object, corev1.EventTypeWarning, "OrphanFound",
			"VM %q (%s) has no Machine, and the first sweep after %s will delete it; to keep it, restore its Machine", name, id, due.UTC().Format(time.RFC3339))
		return spared(name, "it has not yet been without a Machine for the creation timeout")
	}
	if err := c.vcd.DeleteVMWhile(ctx, vm, d.options.DiskDetachWait, unclaimed); err != nil {
		return fmt.Errorf("delete the orphan %q (%s): %w", name, id, err)
	}
	d.cluster.Eventf(c.object, corev1.EventTypeNormal, "OrphanDeleted", "Deleted VM %q (%s), which had no Machine", name, id)
	d.orphans.forget(vm.ID)

	// The vApp is not derived from the Machine's name, since a VM that was a standby keeps the standby's vApp.
	vApp, err := c.vcd.VAppByID(ctx, vm.VAppID)
	if errors.Is(err, spi.ErrForbidden) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read the vApp of the deleted orphan %q: %w", name, err)
	}
	_, err = d.sweepSingleVApps(ctx, c.vcd, c.owner(), vApp.VDCID, []string{vApp.Name})
	return err
}

func (d *Driver) confirmOldAndOurs(ctx context.Context, c *class, name string, vm *spi.VM) error {
	metadata, err := c.vcd.Metadata(ctx, vm.ID)
	if err != nil {
		return fmt.Errorf("read the metadata of the orphan %q: %w", name, err)
	}
	if c.owner().judge(name, vm, metadata) != ours {
		return spared(name, "it is not marked as this cluster's")
	}
	if d.keepsStandby(c.owner(), vm.ID, metadata) || slices.ContainsFunc(d.allStandbys(), func(s standby) bool { return s.Machine == name }) {
		return spared(name, "it is a standby VM")
	}
	if vm.Created.IsZero() || time.Since(vm.Created) < d.options.CreationTimeout {
		return spared(name, "it is not older than the creation timeout")
	}
	return nil
}

// confirmUnclaimed is asked just before each attempt, since a Machine can be restored while a delete waits.
func (d *Driver) confirmUnclaimed(ctx context.Context, name string, vm *spi.VM) error {
	node, nodeErr := d.cluster.Node(ctx, name)
	machine, machineErr := d.cluster.Machine(ctx, name)
	switch {
	case nodeErr != nil || machineErr != nil:
		return fmt.Errorf("check that VM %q is an orphan: %w", name, errors.Join(nodeErr, machineErr))
	case machine != nil && mayName(machine.Spec.ProviderID, vm):
		return spared(name, "it has a Machine")
	case node != nil && ready(node) && mayName(node.Spec.ProviderID, vm):
		return spared(name, "its Node is Ready")
	}
	return nil
}

// mayName is false only for the provider ID of another of our VMs.
func mayName(providerID string, vm *spi.VM) bool {
	id, ourScheme := api.ParseProviderID(providerID)
	return !ourScheme || id == vm.ID
}

func ready(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func spared(name, reason string) error {
	return problemf(codes.FailedPrecondition, "VM %q is not deleted as an orphan, since %s", name, reason)
}

// SweepVApps removes this cluster's empty one-machine vApps whose Machine is
// gone. MCM's sweep cannot find them, since it looks only for VMs.
func (d *Driver) SweepVApps(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()

	c, err := d.openAsOwner(ctx, machineClass, secret)
	if err != nil {
		return err
	}
	vdc, err := c.home(ctx)
	if err != nil {
		return err
	}
	vdcIDs := sets.New(vdc.ID)
	for _, at := range d.sweptSites(c) {
		vdcIDs.Insert(at.VDCID)
	}
	var failures error
	for _, vdcID := range sets.List(vdcIDs) {
		names, err := c.vcd.VAppNames(ctx, vdcID)
		if err == nil {
			_, err = d.sweepSingleVApps(ctx, c.vcd, c.owner(), vdcID, names)
		}
		failures = joined(failures, err)
	}
	return failures
}

// sweepSingleVApps looks among the named vApps for those that the owner made for one Machine or
// standby which is gone. It removes the empty ones, and returns those that still hold a VM.
func (d *Driver) sweepSingleVApps(ctx context.Context, vcd *spi.Client, o owner, vdcID string, names []string) (occupied []*spi.VApp, failures error) {
	known := d.providerIDs()
	inUse := sets.New[string]()
	for _, p := range d.placements("") {
		inUse.Insert(p.VApp) // a Machine that has claimed a standby is in a vApp of that one's name
	}
	for _, name := range names {
		machine, derived := strings.CutSuffix(name, o.vAppSuffix())
		if _, exists := known[machine]; !derived || exists || inUse.Has(name) {
			continue
		}
		left, err := vcd.DeleteEmptyVApp(ctx, spi.Place{VDCID: vdcID, VApp: name}, func(vApp *spi.VApp) bool {
			current, err := d.cluster.Machine(ctx, machine)
			return o.made(vApp) && current == nil && err == nil
		})
		failures = joined(failures, err)
		if left != nil && o.made(left) && len(left.VMs) > 0 {
			occupied = append(occupied, left)
		}
	}
	return occupied, failures
}
