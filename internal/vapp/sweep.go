package vapp

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Sweep removes the cluster's empty vApps of single Machines whose Machine is gone.
// MCM's sweep for orphans cannot find them, since it looks only for VMs.
func Sweep(ctx context.Context, view *cluster.View, class *machineclass.Class) (failures error) {
	vdcIDs, err := class.SweptVDCs(ctx, view)
	if err != nil {
		return err
	}
	for _, vdcID := range vdcIDs {
		names, err := class.VCD.VAppNames(ctx, vdcID)
		if err == nil {
			_, err = RemoveSingles(ctx, view, class.VCD, class.Owner(), vdcID, names)
		}
		failures = problem.Join(failures, err)
	}
	return failures
}

// RemoveSingles looks among the named vApps for those that the owner has made for one Machine or
// standby which is gone. It removes the empty ones, and returns those that still hold a VM.
func RemoveSingles(ctx context.Context, view *cluster.View, vcd *spi.Client, o owner.Owner, vdcID string, names []string) (occupied []*spi.VApp, failures error) {
	machines := view.ProviderIDs()
	inUse := sets.New[string]()
	for _, at := range view.Placements() {
		inUse.Insert(at.VApp) // A Machine that has claimed a standby is in a vApp of that standby's name.
	}
	for _, name := range names {
		machine, single := o.MachineOfSingleVApp(name)
		if _, exists := machines[machine]; !single || exists || inUse.Has(name) {
			continue
		}
		left, err := vcd.DeleteEmptyVApp(ctx, spi.Place{VDCID: vdcID, VApp: name}, func(vApp *spi.VApp) bool {
			current, err := view.Machine(ctx, machine)
			return o.Made(vApp) && current == nil && err == nil
		})
		failures = problem.Join(failures, err)
		if left != nil && o.Made(left) && len(left.VMs) > 0 {
			occupied = append(occupied, left)
		}
	}
	return occupied, failures
}
