// Package orphan lists the cluster's VMs for MCM's sweep, and deletes those that have no Machine.
//
// MCM decides that a VM is an orphan from a cache and a listing, and has deleted live VMs that way on other clouds.
// So this package checks each orphan again with direct reads, and waits before it deletes one.
package orphan

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/standby"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Sweeper finds and deletes orphans. It is safe for concurrent use.
type Sweeper struct {
	Cluster  *cluster.View
	Standbys *standby.Manager

	// GracePeriod is how old a VM must be, and how long it must have been seen without a Machine, before it is deleted.
	GracePeriod time.Duration
	// DiskDetachWait is how long the CSI driver is given to detach named disks.
	DiskDetachWait time.Duration
	// ShutdownWait is how long a guest is given to shut down.
	ShutdownWait time.Duration
	// MaxOrphans is the most VMs that one sweep may remove.
	MaxOrphans int

	sightings sightings
	// slowestListing is the longest time.Duration that a listing has taken, up to maxListingAllowance.
	slowestListing atomic.Int64
}

// maxListingAllowance keeps one outage of VCD from making all later sweeps use old listings.
const maxListingAllowance = time.Minute

// List maps the provider IDs of the cluster's VMs in the class's VDCs to the names of their Machines.
// MCM deletes those that have no Machine, so nothing else is ever listed.
func (s *Sweeper) List(ctx context.Context, class *machineclass.Class) (map[string]string, error) {
	vms, err := s.listOwn(ctx, class)
	if err != nil {
		return nil, fmt.Errorf("list the VMs of cluster %s: %w", class.Owner(), err)
	}

	var orphans []string
	machines := s.Cluster.ProviderIDs()
	for providerID, name := range vms {
		vmID, _ := api.ParseProviderID(providerID)
		current, exists := machines[name]
		mayBeItsVM := current == "" || current == providerID
		if exists && mayBeItsVM {
			s.sightings.forget(vmID)
			continue
		}
		s.sightings.record(vmID)
		orphans = append(orphans, providerID)
	}

	// That many orphans at once are more likely to be lost Machines than leaked VMs.
	if len(orphans) > s.MaxOrphans {
		for _, providerID := range orphans {
			delete(vms, providerID)
		}
		s.Cluster.Eventf(class.Object, corev1.EventTypeWarning, "TooManyOrphans",
			"%d VMs of cluster %s have no Machine, which is more than the %d that one sweep may remove, so none is removed; restore the Machines, delete the VMs by hand, or raise --max-orphan-deletions",
			len(orphans), class.Owner(), s.MaxOrphans)
	}
	return vms, nil
}

// listAll returns all VMs of the VDCs that the class has used.
func (s *Sweeper) listAll(ctx context.Context, class *machineclass.Class) (listed []spi.ListedVM, _ error) {
	vdcIDs, err := class.SweptVDCs(ctx, s.Cluster)
	if err != nil {
		return nil, err
	}
	for _, id := range vdcIDs {
		vms, err := s.listVDC(ctx, class, id)
		if err != nil {
			return nil, err
		}
		listed = append(listed, vms...)
	}
	return listed, nil
}

// listVDC lets the classes of one sweep share a listing, although MCM asks for one after another. The age of
// a listing counts from its beginning, so one of a large VDC would otherwise be too old by the time it ends.
func (s *Sweeper) listVDC(ctx context.Context, class *machineclass.Class, vdcID string) ([]spi.ListedVM, error) {
	began, allowance := time.Now(), time.Duration(s.slowestListing.Load())
	listed, err := class.ListVMs(ctx, vdcID, owner.RecentListing+allowance)
	if took := time.Since(began); err == nil && took > allowance {
		s.slowestListing.Store(int64(min(took, maxListingAllowance)))
	}
	return listed, err
}

// listOwn maps the provider IDs of the cluster's VMs to the names of their Machines. It leaves out the standbys that are still wanted.
func (s *Sweeper) listOwn(ctx context.Context, class *machineclass.Class) (map[string]string, error) {
	listed, err := s.listAll(ctx, class)
	if err != nil {
		return nil, err
	}
	usedVApps := sets.New(strings.ToLower(class.Spec.VAppName))
	for _, at := range class.SweptSites(s.Cluster) {
		usedVApps.Insert(strings.ToLower(at.VApp))
	}
	machines := s.Cluster.ProviderIDs()
	for _, entry := range s.Cluster.Standbys() {
		machines[entry.Machine] = ""
	}
	// Once another cluster is seen to have the same name, a VM without an ID may be that cluster's.
	us := class.Owner()
	contested := len(us.Lookalikes(listed)) > 0

	own := map[string]string{}
	for _, vm := range listed {
		doubtful := contested && us.NamedIn(vm.ID, vm.Metadata) && vm.Metadata[owner.KeyIdentity] == ""
		if doubtful || s.Standbys.Keeps(us, vm.ID, vm.Metadata) {
			continue
		}
		if us.Tagged(vm.ID, vm.Metadata) {
			own[api.ProviderID(vm.ID)] = vm.Metadata[owner.KeyMachine]
			continue
		}
		// A Machine without a provider ID, or a class, is still making its VM, which is then no orphan.
		if providerID, exists := machines[vm.Name]; exists && providerID == "" {
			continue
		}
		described, err := describedButUntagged(ctx, class, vm, usedVApps)
		if err != nil {
			return nil, err
		}
		if described {
			own[api.ProviderID(vm.ID)] = vm.Name
		}
	}
	return own, nil
}

// describedButUntagged finds a VM whose Machine went between its clone and its tag. Only its description says so,
// and queries do not return that. So it costs a request, which is spent only on VMs in a vApp that the class has used.
func describedButUntagged(ctx context.Context, class *machineclass.Class, listed spi.ListedVM, usedVApps sets.Set[string]) (bool, error) {
	inOurVApp := listed.VAppName == class.Owner().SingleVAppName(listed.Name) || usedVApps.Has(strings.ToLower(listed.VAppName))
	if listed.Metadata[owner.KeyOwner] != "" || !inOurVApp {
		return false, nil
	}
	vm, err := class.VCD.RecentVM(ctx, listed.ID)
	if errors.Is(err, spi.ErrForbidden) {
		return false, nil
	}
	return err == nil && class.Owner().Describes(vm, listed.Name), err
}
