package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// fate is what has become of a standby.
type fate int

const (
	// unsettled stays in the ledger, but does not count: it is being claimed, or something has failed.
	unsettled fate = iota
	inStock
	// gone is proved deleted, or a Machine's.
	gone
)

// settle reads a standby directly, and finishes or removes it.
func (t *stocktaking) settle(ctx context.Context, entry standby, mayStay bool) (fate, error) {
	s := t.class.standbySubject(entry.placement)
	vms, err := s.findAll(ctx)
	if err != nil {
		return unsettled, err
	}
	if len(vms) == 0 {
		if vms, err = t.strays(ctx, entry); err != nil {
			return unsettled, err
		}
	} else if mayStay && len(vms) == 1 && !vms[0].Unfinished() && untouched(vms[0].VM) {
		vm := vms[0]
		if _, held := t.taken()[vm.ID]; held {
			return unsettled, nil
		}
		metadata, err := s.vcd.Metadata(ctx, vm.ID)
		switch {
		case err != nil:
			return unsettled, err
		case t.class.readyStandby(vm.ID, metadata, entry.Shape):
			return inStock, nil
		case metadata[metadataStandby] == "" || metadata[metadataVMID] != vm.ID:
			if err := t.giveUpIfNoRoom(ctx, s, t.finish(ctx, s, vm, entry.Shape)); err != nil {
				return unsettled, err
			}
			return inStock, nil
		}
	}
	return t.trim(ctx, s, vms)
}

// strays finds a standby by its metadata, after somebody has renamed or moved it, or its vApp.
func (t *stocktaking) strays(ctx context.Context, entry standby) (vms []*held, _ error) {
	for _, listed := range t.listed {
		if !t.class.ownStandby(listed.ID, listed.Metadata) || listed.Metadata[metadataMachine] != entry.Machine {
			continue
		}
		if vm, err := t.class.vcd.VM(ctx, listed.ID); err == nil {
			vms = append(vms, &held{VM: vm, tagged: true})
		} else if !errors.Is(err, spi.ErrForbidden) {
			return nil, err
		}
	}
	return vms, nil
}

// trim deletes the VMs of a standby, unless a Machine is claiming one, and then its own vApp.
func (d *Driver) trim(ctx context.Context, s *subject, vms []*held) (fate, error) {
	if len(vms) > 0 {
		// The VCD that shows the standby is the one that can prove it gone, whatever its address was.
		s.placement.Host, s.placement.Org = s.secret.URL, s.secret.Org
	}
	var retirees []*held
	for _, vm := range vms {
		if !d.reserve(vm.ID, trimmer) {
			return unsettled, nil
		}
		defer d.release(vm.ID)
		switch err := s.retire(ctx, vm); {
		case err == nil:
			retirees = append(retirees, vm)
		case errors.Is(err, errClaimed):
			return gone, nil
		case !errors.Is(err, errGone):
			return unsettled, fmt.Errorf("retire standby VM %q (%s): %w", vm.Name, vm.ID, err)
		}
	}
	if err := d.remove(ctx, s, retirees); err != nil {
		return unsettled, err
	}
	return gone, nil
}

var errClaimed = errors.New("a Machine has claimed the VM")

// retire rereads a standby under the lock, and tags it so that nobody claims it. A
// deletion that is cut short may leave a VM that has run, and yet looks new.
func (s *subject) retire(ctx context.Context, vm *held) error {
	if _, err := s.vcd.IdleVM(ctx, vm.ID); errors.Is(err, spi.ErrForbidden) {
		return s.proveDeleted(ctx, vm.VM, err)
	} else if err != nil {
		return err
	}
	metadata, err := s.vcd.Metadata(ctx, vm.ID)
	switch {
	case err != nil:
		return err
	case s.owner().judge(s.machine.Name, vm.VM, metadata) == theirs:
		return errClaimed
	case vm.Unfinished() || metadata[metadataStandby] == retired:
		return nil
	}
	return s.mark(ctx, vm.VM, map[string]string{metadataStandby: retired})
}

// giveBackStandby deletes one of the cluster's standbys in the Machine's VDC, and reports whether there was one.
func (d *Driver) giveBackStandby(ctx context.Context, s *subject) bool {
	if s.placement == nil {
		return false
	}
	// Standbys that are being made hold quota too, and can go once they are there.
	err := wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (bool, error) { return d.spares.refills.Load() == 0, nil })
	var listed []spi.ListedVM
	if err == nil {
		listed, err = s.listing(ctx, s.placement.VDCID, justNow)
	}
	// One of the same class holds what the Machine lacks, whatever that is.
	alike := slices.DeleteFunc(slices.Clone(listed), func(vm spi.ListedVM) bool { return vm.Metadata[metadataClass] != s.object.Name })
	for _, vm := range slices.Concat(alike, listed) {
		if !s.owner().isStandby(vm.ID, vm.Metadata) {
			continue
		}
		standby := s.standbySubject(standbyAround(vm, s.placement.site).placement)
		var vms []*held
		if vms, err = standby.findAll(ctx); err != nil || len(vms) == 0 {
			continue
		}
		var outcome fate
		if outcome, err = d.trim(ctx, standby, vms); outcome == gone {
			d.spares.noteNoRoom(s.placement.VDCID)
			d.tell(s, "StandbyGivenBack", "Deleted standby VM %q to make room", vm.Name)
			return true
		}
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot take room back from standby VMs", "machine", s.machine.Name)
	}
	return false
}
