package standby

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/absence"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// freshListing is the age of a listing from which a standby is chosen to make room.
const freshListing = time.Second

var errClaimed = errors.New("a Machine has claimed the VM")

// DeleteOne deletes one of the cluster's standbys in the Machine's VDC, to make room. It reports whether there was one.
func (m *Manager) DeleteOne(ctx context.Context, s *instance.Scope) bool {
	if s.Placement == nil {
		return false
	}
	deleted, err := m.deleteOne(ctx, s)
	if !deleted && err != nil {
		klog.FromContext(ctx).Error(err, "Cannot delete a standby VM to make room for the Machine's VM", "machine", s.Machine.Name)
	}
	return deleted
}

func (m *Manager) deleteOne(ctx context.Context, s *instance.Scope) (deleted bool, _ error) {
	// Standbys that are being made hold quota too, and can go once they are there.
	refillsEnded := func(context.Context) (bool, error) { return m.refills.Load() == 0, nil }
	if err := wait.PollUntilContextCancel(ctx, time.Second, true, refillsEnded); err != nil {
		return false, err
	}
	listed, err := s.Class.ListVMs(ctx, s.Placement.VDCID, freshListing)
	if err != nil {
		return false, err
	}

	// Those of the same class are tried first, since they hold what the Machine lacks, whatever that is.
	sameClass := slices.DeleteFunc(slices.Clone(listed), func(vm spi.ListedVM) bool { return vm.Metadata[owner.KeyClass] != s.Class.Object.Name })
	for _, vm := range slices.Concat(sameClass, listed) {
		if !s.Owner().IsStandby(vm.ID, vm.Metadata) {
			continue
		}
		scope := m.instances.StandbyScope(s.Class, entryOf(vm, s.Placement.Site).Placement)
		var vms []*instance.VM
		if vms, err = scope.FindAll(ctx); err != nil || len(vms) == 0 {
			continue
		}
		var result syncResult
		if result, err = m.remove(ctx, scope, vms); result == gone {
			m.noteNoRoom(s.Placement.VDCID)
			s.RecordEvent("StandbyGivenBack", "Deleted standby VM %q to make room for this Machine's VM", vm.Name)
			return true, nil
		}
	}
	return false, err
}

// remove deletes the VMs of a standby, and then its own vApp, unless a Machine is claiming one of them.
func (m *Manager) remove(ctx context.Context, s *instance.Scope, vms []*instance.VM) (syncResult, error) {
	if len(vms) > 0 {
		// The standby has just been seen at the Secret's address, so a proof from there counts even if the ledger has an older address.
		s.Placement.Host, s.Placement.Org = s.Class.Secret.URL, s.Class.Secret.Org
	}
	var retired []*instance.VM
	for _, vm := range vms {
		if !m.reservations.reserve(vm.ID, forDeletion) {
			return pending, nil
		}
		defer m.reservations.release(vm.ID)
		switch err := retire(ctx, s, vm); {
		case err == nil:
			retired = append(retired, vm)
		case errors.Is(err, errClaimed):
			return gone, nil
		case !errors.Is(err, absence.ErrGone):
			return pending, fmt.Errorf("retire standby VM %q (%s): %w", vm.Name, vm.ID, err)
		}
	}
	if err := s.Delete(ctx, retired); err != nil {
		return pending, err
	}
	return gone, nil
}

// retire reads a reserved standby again, and tags it so that nobody claims it. Otherwise a
// deletion that is cut short could leave a VM that has run, and yet looks new.
func retire(ctx context.Context, s *instance.Scope, vm *instance.VM) error {
	if _, err := s.Class.VCD.IdleVM(ctx, vm.ID); errors.Is(err, spi.ErrForbidden) {
		return s.ProveDeleted(ctx, vm.VM, err)
	} else if err != nil {
		return err
	}
	metadata, err := s.Class.VCD.Metadata(ctx, vm.ID)
	switch {
	case err != nil:
		return err
	case s.Owner().OwnershipOf(s.Machine.Name, vm.VM, metadata) == owner.Theirs:
		return errClaimed
	case vm.Unfinished() || metadata[owner.KeyStandby] == owner.Retired:
		return nil
	}
	return s.Mark(ctx, vm.VM, map[string]string{owner.KeyStandby: owner.Retired})
}
