package driver

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// A storage lease runs for a stopped vApp, and for a template since its last use.
// At its end VCD marks the thing as expired, or deletes it.

// templateNotice is how long before a template's lease ends the class is warned.
const templateNotice = 7 * 24 * time.Hour

// stoppedVApps returns, by ID, when the storage leases of the class's vApps end: those of its Machines and standbys, and
// a shared one that this cluster has made. A failure to look is only logged, since the class loop reports what VCD refuses.
func (d *Driver) stoppedVApps(ctx context.Context, c *class, machines map[string]spi.ListedVM) map[string]time.Time {
	ends := map[string]time.Time{}
	for _, vm := range machines {
		ends[vm.VAppID] = vm.StorageEnds
	}
	if c.mistakes == nil && (c.spec.Standby > 0 || c.spec.VAppName != "") {
		if err := d.addIdleVApps(ctx, c, ends); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot look for stopped vApps, so their storage leases wait for the next pass", "class", c.object.Name)
		}
	}
	maps.DeleteFunc(ends, func(_ string, end time.Time) bool { return end.IsZero() })
	return ends
}

// addIdleVApps adds the vApps that no Machine needs just now.
func (d *Driver) addIdleVApps(ctx context.Context, c *class, ends map[string]time.Time) error {
	vdc, err := c.home(ctx)
	if err != nil {
		return err
	}
	listed, err := c.listing(ctx, vdc.ID, d.options.HintAge)
	if err != nil {
		return err
	}
	for _, vm := range listed {
		if c.ownStandby(vm.ID, vm.Metadata) {
			ends[vm.VAppID] = vm.StorageEnds
		}
	}
	covered := slices.ContainsFunc(listed, func(vm spi.ListedVM) bool {
		_, known := ends[vm.VAppID]
		return strings.EqualFold(vm.VAppName, c.spec.VAppName) && (known || vm.StorageEnds.IsZero())
	})
	if c.spec.VAppName == "" || covered {
		return nil
	}
	// A listing of VMs does not show an empty vApp.
	vApp, err := c.vcd.VApp(ctx, spi.Place{VDCID: vdc.ID, VApp: c.spec.VAppName})
	if vApp != nil && c.owner().made(vApp) {
		ends[vApp.ID] = vApp.StorageEnds
	}
	return err
}

// renewStorageLeases renews each lease once half of it has passed.
func (c *class) renewStorageLeases(ctx context.Context, ends map[string]time.Time) (failures error) {
	// The cap is the org's, so the first vApp tells the length for all, and the rest need no read.
	var length time.Duration
	for _, id := range slices.SortedFunc(maps.Keys(ends), func(a, b string) int { return ends[a].Compare(ends[b]) }) {
		if length != 0 && time.Until(ends[id]) > length/2 {
			break
		}
		vApp, err := c.vcd.VAppByID(ctx, id)
		if err == nil && !vApp.StorageEnds.IsZero() {
			if length = vApp.StorageLease; time.Until(vApp.StorageEnds) <= length/2 {
				err = c.vcd.RenewLease(ctx, vApp)
			}
		}
		if err != nil {
			failures = joined(failures, fmt.Errorf("renew the storage lease of the stopped vApp %s, which ends at %s: %w", id, ends[id].UTC().Format(time.RFC3339), err))
		}
	}
	return failures
}

// templateWarnings gives notice of a template's lease. It is not renewed here, since the template is not the cluster's.
func (c *class) templateWarnings(template *spi.Template) []string {
	if template == nil || template.LeaseEnds.IsZero() || time.Until(template.LeaseEnds) > templateNotice {
		return nil
	}
	return []string{fmt.Sprintf("the storage lease of template %q ends at %s, and VCD then expires or deletes it; have its owner renew the lease",
		c.spec.VAppTemplateName, template.LeaseEnds.UTC().Format(time.RFC3339))}
}

// expired reports whether the listing shows that a standby's storage lease has ended, so that it cannot be started.
func (t *stocktaking) expired(entry standby) bool {
	return slices.ContainsFunc(t.listed, func(vm spi.ListedVM) bool {
		return vm.Expired && vm.Name == entry.Machine && strings.EqualFold(vm.VAppName, entry.VApp)
	})
}
