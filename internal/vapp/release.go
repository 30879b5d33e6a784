package vapp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// release removes what the class has left at a site. It returns nil once the entry may be dropped from the ledger.
func release(ctx context.Context, view *cluster.View, class *machineclass.Class, at record.Site) error {
	releaseVApps := releaseShared
	if at.WholeVDC() {
		releaseVApps = releaseSingles
	}
	if err := releaseVApps(ctx, view, class, at); err != nil {
		return err
	}
	if class.Object.DeletionTimestamp != nil && class.Sweeps(at) {
		return checkNoOrphanListed(ctx, view, class, at)
	}
	return nil
}

func releaseShared(ctx context.Context, view *cluster.View, class *machineclass.Class, at record.Site) error {
	made := func(vApp *spi.VApp) bool { return class.OwnerAt(at).Made(vApp) || madeWithoutID(class, vApp, at) }
	seen := false
	left, err := class.VCD.DeleteEmptyVApp(ctx, at.Place(), func(vApp *spi.VApp) bool {
		seen = true
		return made(vApp) && !slices.ContainsFunc(entriesFor(view.Placements()), at.Is)
	})
	switch {
	case err != nil:
		return fmt.Errorf("remove %s: %w", at, err)
	case left == nil && !seen:
		// VCD has shown no such vApp, which proves it gone only if this user would have seen it.
		prover := class.ProverAt(at)
		return cmp.Or(prover.CheckSameVCD(), prover.CheckUserCanSee(ctx))
	case left == nil || !made(left):
		return nil
	}
	return checkOccupied(view, class, at, left)
}

func releaseSingles(ctx context.Context, view *cluster.View, class *machineclass.Class, at record.Site) error {
	if !class.Reaches(at) {
		// The new address may well be the same VCD's, which a class without VMs has no way to show.
		view.Eventf(class.Object, corev1.EventTypeWarning, "VAppLeft",
			"The class has had VMs in %s, but its Secret now names another address. If that is another VCD, check the earlier one by hand for VMs whose Machine was lost", at)
	}
	names, err := class.VCD.VAppNames(ctx, at.VDCID)
	if errors.Is(err, spi.ErrForbidden) && !class.Reaches(at) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read the vApps of VDC %q: %w", at.VDC, err)
	}
	occupied, failures := RemoveSingles(ctx, view, class.VCD, class.OwnerAt(at), at.VDCID, names)
	for _, vApp := range occupied {
		at.VApp = vApp.Name
		failures = problem.Join(failures, checkOccupied(view, class, at, vApp))
	}
	return failures
}

// checkOccupied decides about a vApp of the cluster that is not empty. If a VM in it is the cluster's, it returns an error, so that
// the class stays: the orphan sweep needs a class to find that VM. If all are somebody else's, the vApp is left with a warning.
func checkOccupied(view *cluster.View, class *machineclass.Class, at record.Site, vApp *spi.VApp) error {
	var names []string
	for _, vm := range vApp.VMs {
		if class.Sweeps(at) && class.OwnerAt(at).Describes(vm, vm.Name) {
			return stillHolds(at, vm.Name)
		}
		names = append(names, vm.Name)
	}
	view.Eventf(class.Object, corev1.EventTypeWarning, "VAppLeft",
		"%s is left in VCD, since it holds VMs that the class does not own: %q. Delete the vApp by hand once they are no longer needed", at, names)
	return nil
}

// checkNoOrphanListed finds the VM of a lost Machine by its metadata, even if it was renamed or moved within the VDC.
func checkNoOrphanListed(ctx context.Context, view *cluster.View, class *machineclass.Class, at record.Site) error {
	listed, err := class.ListVMs(ctx, at.VDCID, owner.RecentListing)
	if err != nil {
		return fmt.Errorf("list the VMs of VDC %q: %w", at.VDC, err)
	}
	machines := view.ProviderIDs()
	for _, vm := range listed {
		madeByClass := class.Owner().Tagged(vm.ID, vm.Metadata) && vm.Metadata[owner.KeyClass] == class.Object.Name
		_, hasMachine := machines[vm.Metadata[owner.KeyMachine]]
		if !madeByClass || hasMachine || class.Owner().IsStandby(vm.ID, vm.Metadata) {
			continue
		}
		// The listing may lag behind a deletion.
		if _, err := class.VCD.VM(ctx, vm.ID); errors.Is(err, spi.ErrForbidden) {
			continue
		} else if err != nil {
			return fmt.Errorf("read VM %q, which has no Machine: %w", vm.Name, err)
		}
		at.VApp = vm.VAppName
		return stillHolds(at, vm.Name)
	}
	return nil
}

func stillHolds(at record.Site, vm string) error {
	return fmt.Errorf("%s still holds VM %q of this cluster; wait until its Machine or the orphan sweep has deleted that VM", at, vm)
}
