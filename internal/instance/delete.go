package instance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/absence"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// SavePlacementOf makes sure that the Machine's saved placement says where its VMs are, before they are deleted.
// Without a placement, a delete that is repeated could not prove that they are gone. wasSaved says
// whether the Machine had a placement before the VMs were looked for.
func (s *Scope) SavePlacementOf(ctx context.Context, vms []*VM, wasSaved bool) (err error) {
	switch {
	case wasSaved && len(vms) == 0:
		return nil
	case wasSaved:
		return s.FollowAddress(ctx)
	case s.Placement != nil:
		// The search has found the fork's empty vApp, and has made a placement for it that is not saved yet.
	case len(vms) == 0:
		return nil
	default:
		if s.Placement, err = s.placementInVApp(ctx, vms[0].VAppID, vms[0].fromFork); err != nil {
			return err
		}
	}
	return s.SavePlacement(ctx, s.Placement)
}

// DeleteAll deletes whatever has been made for the Machine so far.
func (s *Scope) DeleteAll(ctx context.Context) error {
	if s.Placement == nil {
		return nil
	}
	vms, err := s.FindAll(ctx)
	if err != nil {
		return err
	}
	return s.Delete(ctx, vms)
}

// Delete deletes VMs of the Machine, and then the vApp that was made for it alone.
func (s *Scope) Delete(ctx context.Context, vms []*VM) error {
	for _, vm := range vms {
		began := time.Now()
		err := s.Class.VCD.DeleteVMWith(ctx, vm.VM, s.deletionOf(vm))
		if errors.Is(err, spi.ErrForbidden) {
			// The reply to a delete may have been lost, or somebody else was quicker.
			err = s.ProveDeleted(ctx, vm.VM, err)
		}
		if err != nil && !errors.Is(err, absence.ErrGone) {
			return fmt.Errorf("delete VM %q (%s): %w", vm.Name, vm.ID, err)
		}
		s.RecordEvent("VMDeleted", "Deleted VM %s in %s", vm.ID, since(began))
	}
	if s.Placement == nil || s.Placement.Shared {
		return nil
	}
	_, err := s.Class.VCD.DeleteEmptyVApp(ctx, s.Placement.Place(), func(vApp *spi.VApp) bool {
		madeByFork := s.hasForkID() && vApp.Name == s.Machine.Name
		return s.Owner().Made(vApp) || madeByFork
	})
	return err
}

func (s *Scope) deletionOf(vm *VM) spi.Deletion {
	deletion := spi.Deletion{DetachWait: s.manager.DiskDetachWait}
	// Any other VM is a standby, or one whose create has failed. Neither has been a Node.
	if s.Machine.DeletionTimestamp != nil {
		node := s.manager.Cluster.DeadNode(cluster.NodeName(s.Machine), api.ProviderID(vm.ID), s.Machine)
		// A Machine can have a second VM, whose end says nothing of the Node's volumes.
		if node.ProviderID == s.Machine.Spec.ProviderID {
			node.AfterRelease = func(succeeded bool) { s.volumesReleased = succeeded }
		}
		deletion.Stopped = node.Settle
		deletion.ShutDown = Shutdown{Class: s.Class, Wait: s.manager.ShutdownWait, Cluster: s.manager.Cluster, EventsOn: s.Machine, VDCID: s.vdcID()}.Run
	}
	return deletion
}

// ReleaseVolumes frees the volumes of the Node of a Machine whose VM is proved gone. Delete usually
// frees them as soon as the VM has stopped. This covers a VM that was gone already, and a release that failed.
func (s *Scope) ReleaseVolumes(ctx context.Context) {
	if s.Machine.Spec.ProviderID != "" && !s.volumesReleased {
		s.manager.Cluster.DeadNode(cluster.NodeName(s.Machine), s.Machine.Spec.ProviderID, s.Machine).Release(ctx)
	}
}
