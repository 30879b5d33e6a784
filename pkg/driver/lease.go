package driver

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// RenewLeases renews the lease of each vApp of the class's Machines once half
// of it has passed; at its end VCD would stop their VMs. It returns the length
// of the leases and when the first one ends; both are zero unless the org caps them.
// It also renews the storage leases of the class's stopped vApps.
func (d *Driver) RenewLeases(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret) (length time.Duration, firstEnd time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()

	// The leases of running Machines must be renewed even while the target cluster is down.
	unidentified := d.Identify(ctx)
	c, err := d.open(machineClass, secret)
	if err != nil {
		return 0, time.Time{}, err
	}
	listed, err := d.listedMachines(ctx, c, d.options.HintAge)
	if unidentified == nil {
		// A Machine that was copied names another cluster's VM. A node of this cluster must keep running, even if the cluster has lost its ID.
		for _, machine := range d.cluster.CachedMachines() {
			if len(c.owner().lookalikes([]spi.ListedVM{listed[machine.Name]})) == 0 {
				continue
			}
			if agrees, failure := d.nodeAgrees(ctx, machine); failure == nil && !agrees {
				delete(listed, machine.Name)
			}
		}
	}
	ends := map[string]time.Time{}
	for _, vm := range listed {
		if !vm.LeaseEnds.IsZero() {
			ends[vm.VAppID] = vm.LeaseEnds
		}
	}

	// The cap is the org's, so the first vApp tells the length for all, and the rest need no read.
	for _, vAppID := range slices.SortedFunc(maps.Keys(ends), func(a, b string) int { return ends[a].Compare(ends[b]) }) {
		if length != 0 && time.Until(ends[vAppID]) > length/2 {
			break
		}
		vApp, failure := c.vcd.VAppByID(ctx, vAppID)
		if failure == nil {
			if length = vApp.RuntimeLease; time.Until(ends[vAppID]) <= length/2 {
				if failure = c.vcd.RenewLease(ctx, vApp); failure == nil {
					ends[vAppID] = time.Now().Add(length)
				}
			}
		}
		if failure != nil {
			err = joined(err, fmt.Errorf("renew the lease of vApp %s, which ends at %s: %w", vAppID, ends[vAppID].UTC().Format(time.RFC3339), failure))
		}
	}
	if len(ends) > 0 {
		firstEnd = slices.MinFunc(slices.Collect(maps.Values(ends)), time.Time.Compare)
	}
	return length, firstEnd, joined(err, c.renewStorageLeases(ctx, d.stoppedVApps(ctx, c, listed)))
}
