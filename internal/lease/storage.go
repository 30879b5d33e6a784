package lease

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// storageEnds returns, by ID, when the storage leases of the class's stopped vApps end: those of its Machines and standbys,
// and a shared one that this cluster has made. A failure to look is only logged, since the class loop reports what VCD refuses.
func storageEnds(ctx context.Context, class *machineclass.Class, machines map[string]spi.ListedVM, maxAge time.Duration) map[string]time.Time {
	ends := map[string]time.Time{}
	for _, vm := range machines {
		ends[vm.VAppID] = vm.StorageEnds
	}
	mayHaveIdleVApps := class.Spec.Standby > 0 || class.Spec.VAppName != ""
	if class.ValidationErr == nil && mayHaveIdleVApps {
		if err := addIdleVApps(ctx, class, ends, maxAge); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot look for stopped vApps, so their storage leases wait for the next pass", "class", class.Object.Name)
		}
	}
	maps.DeleteFunc(ends, func(_ string, end time.Time) bool { return end.IsZero() })
	return ends
}

// addIdleVApps adds the vApps that no Machine needs just now.
func addIdleVApps(ctx context.Context, class *machineclass.Class, ends map[string]time.Time, maxAge time.Duration) error {
	vdc, err := class.CurrentVDC(ctx)
	if err != nil {
		return err
	}
	listed, err := class.ListVMs(ctx, vdc.ID, maxAge)
	if err != nil {
		return err
	}
	for _, vm := range listed {
		if class.OwnsStandby(vm.ID, vm.Metadata) {
			ends[vm.VAppID] = vm.StorageEnds
		}
	}
	sharedIsCovered := slices.ContainsFunc(listed, func(vm spi.ListedVM) bool {
		_, known := ends[vm.VAppID]
		needsNoRead := known || vm.StorageEnds.IsZero()
		return strings.EqualFold(vm.VAppName, class.Spec.VAppName) && needsNoRead
	})
	if class.Spec.VAppName == "" || sharedIsCovered {
		return nil
	}
	// A listing of VMs does not show an empty vApp, so that is read.
	vApp, err := class.VCD.VApp(ctx, spi.Place{VDCID: vdc.ID, VApp: class.Spec.VAppName})
	if vApp != nil && class.Owner().Made(vApp) {
		ends[vApp.ID] = vApp.StorageEnds
	}
	return err
}

func renewStorageLeases(ctx context.Context, vcd *spi.Client, ends map[string]time.Time) (failures error) {
	var length time.Duration
	for _, id := range soonestFirst(ends) {
		// The cap is the org's, so the first vApp tells the length for all, and those that are not due need no read.
		if length != 0 && !due(ends[id], length) {
			break
		}
		vApp, err := vcd.VAppByID(ctx, id)
		if err == nil && !vApp.StorageEnds.IsZero() {
			length = vApp.StorageLease
			if due(vApp.StorageEnds, length) {
				err = vcd.RenewLease(ctx, vApp)
			}
		}
		if err != nil {
			failures = problem.Join(failures, fmt.Errorf("renew the storage lease of the stopped vApp %s, which ends at %s: %w", id, ends[id].UTC().Format(time.RFC3339), err))
		}
	}
	return failures
}
