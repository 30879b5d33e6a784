package driver

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// RenewLeases renews the lease of each vApp of the class's Machines once half
// of it has passed; at its end VCD would stop their VMs. It returns the length
// of the leases, which is zero unless the org caps them.
func (d *Driver) RenewLeases(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret) (length time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()

	c, err := d.open(machineClass, secret)
	if err != nil {
		return 0, err
	}
	ends, err := d.leaseEnds(ctx, c)
	// The cap is the org's, so the first vApp tells the length for all, and the rest need no read.
	for _, vAppID := range slices.SortedFunc(maps.Keys(ends), func(a, b string) int { return ends[a].Compare(ends[b]) }) {
		if length != 0 && time.Until(ends[vAppID]) > length/2 {
			break
		}
		vApp, failure := c.vcd.VAppByID(ctx, vAppID)
		if failure == nil {
			if length = vApp.RuntimeLease; time.Until(ends[vAppID]) <= length/2 {
				failure = c.vcd.RenewLease(ctx, vApp)
			}
		}
		if failure != nil {
			err = joined(err, fmt.Errorf("renew the lease of vApp %s, which ends at %s: %w", vAppID, ends[vAppID].UTC().Format(time.RFC3339), failure))
		}
	}
	return length, err
}

// leaseEnds maps the ID of each vApp whose lease is running to its end.
func (d *Driver) leaseEnds(ctx context.Context, c *class) (map[string]time.Time, error) {
	vmsByVDC := map[string][]string{}
	for _, machine := range d.cluster.CachedMachines() {
		if p, _ := placementOf(machine); p != nil && machine.Spec.Class.Name == c.object.Name {
			id, _ := api.ParseProviderID(machine.Spec.ProviderID)
			vmsByVDC[p.VDCID] = append(vmsByVDC[p.VDCID], id)
		}
	}

	ends := map[string]time.Time{}
	var failures error
	for vdcID, vmIDs := range vmsByVDC {
		listed, err := c.vcd.ListVMs(ctx, vdcID, ownershipKeys...)
		failures = joined(failures, err)
		for _, vm := range listed {
			if !vm.LeaseEnds.IsZero() && slices.Contains(vmIDs, vm.ID) {
				ends[vm.VAppID] = vm.LeaseEnds
			}
		}
	}
	return ends, failures
}
