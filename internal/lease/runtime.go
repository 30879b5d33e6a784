// Package lease renews the leases of vApps, in an org that caps them.
//
// When a runtime lease ends, VCD stops the vApp's VMs. When the storage lease of a stopped vApp
// ends, VCD marks the vApp as expired, or deletes it.
package lease

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/inventory"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Renew renews each lease of the class's vApps once half of it has passed, going by a listing of at most that age.
// It returns the length of the runtime leases and when the first one ends; both are zero unless the org caps them.
func Renew(ctx context.Context, classes machineclass.Opener, object *v1alpha1.MachineClass, secret *corev1.Secret, maxAge time.Duration) (length time.Duration, firstEnd time.Time, _ error) {
	// The leases of running Machines must be renewed even while the target cluster is down.
	identified := classes.Cluster.Identify(ctx) == nil
	class, err := classes.Open(object, secret)
	if err != nil {
		return 0, time.Time{}, err
	}
	vms, listErr := inventory.VMs(ctx, classes.Cluster, class, maxAge)
	if identified {
		dropCopies(ctx, classes.Cluster, class.Owner(), vms)
	}

	ends := map[string]time.Time{}
	for _, vm := range vms {
		if !vm.LeaseEnds.IsZero() {
			ends[vm.VAppID] = vm.LeaseEnds
		}
	}
	length, runtimeErr := renewRuntimeLeases(ctx, class.VCD, ends)
	if len(ends) > 0 {
		firstEnd = ends[soonestFirst(ends)[0]]
	}
	storageErr := renewStorageLeases(ctx, class.VCD, storageEnds(ctx, class, vms, maxAge))
	return length, firstEnd, problem.Join(listErr, runtimeErr, storageErr)
}

// dropCopies leaves out the Machines that were copied, and so name another cluster's VM. It keeps a VM
// that is a node of this cluster, which must go on running even if the cluster has lost its ID.
func dropCopies(ctx context.Context, view *cluster.View, us owner.Owner, vms map[string]spi.ListedVM) {
	for _, machine := range view.CachedMachines() {
		if vm := vms[machine.Name]; !us.IsLookalike(vm.ID, vm.Metadata) {
			continue
		}
		if agrees, err := view.NodeAgrees(ctx, machine); err == nil && !agrees {
			delete(vms, machine.Name)
		}
	}
}

// renewRuntimeLeases renews the leases that are due. The map holds the end of each lease by the ID of its vApp, and is updated.
func renewRuntimeLeases(ctx context.Context, vcd *spi.Client, ends map[string]time.Time) (length time.Duration, failures error) {
	for _, id := range soonestFirst(ends) {
		// The cap is the org's, so the first vApp tells the length for all, and those that are not due need no read.
		if length != 0 && !due(ends[id], length) {
			break
		}
		vApp, err := vcd.VAppByID(ctx, id)
		if err == nil {
			length = vApp.RuntimeLease
			if !due(ends[id], length) {
				continue
			}
			err = vcd.RenewLease(ctx, vApp)
		}
		if err != nil {
			failures = problem.Join(failures, fmt.Errorf("renew the lease of vApp %s, which ends at %s: %w", id, ends[id].UTC().Format(time.RFC3339), err))
			continue
		}
		ends[id] = time.Now().Add(length)
	}
	return length, failures
}

// due reports whether half of a lease has passed.
func due(end time.Time, length time.Duration) bool { return time.Until(end) <= length/2 }

func soonestFirst(ends map[string]time.Time) (vAppIDs []string) {
	return slices.SortedFunc(maps.Keys(ends), func(a, b string) int { return ends[a].Compare(ends[b]) })
}
