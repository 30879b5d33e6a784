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

// withholdMassDeletion takes all orphans out of a listing that has too many.
// That many at once means lost Machines more likely than leaked VMs.
func (d *Driver) withholdMassDeletion(c *class, machines map[string]string) {
	known := d.providerIDs()
	var orphans []string
	for id, name := range machines {
		if current, exists := known[name]; !exists || current != "" && current != id {
			orphans = append(orphans, id)
		}
	}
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
	if err := c.vcd.DeleteVMWhile(ctx, vm, d.options.DiskDetachWait, unclaimed); err != nil {
		return fmt.Errorf("delete the orphan %q (%s): %w", name, id, err)
	}
	d.cluster.Eventf(c.object, corev1.EventTypeNormal, "OrphanDeleted", "Deleted VM %q (%s), which had no Machine", name, id)
	return d.sweepOwnVApp(ctx, c, name)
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
	names, err := c.vcd.VAppNames(ctx, vdc.ID)
	known := d.providerIDs()
	inUse := sets.New[string]()
	for _, p := range d.placements("") {
		inUse.Insert(p.VApp) // a Machine that has claimed a standby is in a vApp of that one's name
	}
	for _, name := range names {
		machine, derived := strings.CutSuffix(name, c.owner().vAppSuffix())
		if _, exists := known[machine]; derived && !exists && !inUse.Has(name) {
			err = joined(err, d.sweepOwnVApp(ctx, c, machine))
		}
	}
	return err
}

// sweepOwnVApp removes the vApp of a Machine that is gone, if it had one and it is empty.
func (d *Driver) sweepOwnVApp(ctx context.Context, c *class, machine string) error {
	vdc, err := c.home(ctx)
	if err != nil {
		return err
	}
	_, err = c.vcd.DeleteEmptyVApp(ctx, spi.Place{VDCID: vdc.ID, VApp: c.owner().ownVApp(machine)}, func(vApp *spi.VApp) bool {
		current, err := d.cluster.Machine(ctx, machine)
		return c.owner().made(vApp) && current == nil && err == nil
	})
	return err
}
