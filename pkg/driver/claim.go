package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// A spare is a VM that a Machine can take instead of a clone: a standby, or one
// that an operator has handed over. The claim is recorded on the Machine, then
// tagged on the VM, which is then renamed. Until the tag the VM is unchanged, so
// a Machine that goes before it leaves the VM for the next.

const (
	// justNow lets the Machines of one scale-up share a listing.
	justNow = time.Second
	// spareSearch is as long as a query service in trouble may keep a Machine from its clone.
	spareSearch = 10 * time.Second
)

// claimSpare returns nil if no spare is free, and no VM of the Machine's name is left from before. at is where a clone would go.
func (d *Driver) claimSpare(ctx context.Context, s *subject, requested *v1alpha1.Machine, at placement, b blueprint) (*held, error) {
	began := time.Now()
	brief, cancel := context.WithTimeout(ctx, spareSearch)
	defer cancel()
	listed, err := s.listing(brief, at.VDCID, justNow)
	if err != nil && metav1.GetControllerOf(s.machine) == nil {
		// A MachineSet never repeats a name, but a person does, and then the earlier Machine's VM may still run.
		if listed, err = s.listing(ctx, at.VDCID, justNow); err != nil {
			return nil, problemf(codes.Unavailable, "cannot list VCD's VMs to see whether an earlier Machine of this name has left one: %w", err)
		}
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot look for a spare VM, so one is cloned", "machine", s.machine.Name)
		return nil, ctx.Err()
	}
	if vm, err := d.reclaim(ctx, s, requested, at); vm != nil || err != nil {
		return vm, err
	}
	pool := poolOf(s.spec, s.machine)
	offers := slices.DeleteFunc(slices.Clone(listed), func(vm spi.ListedVM) bool { return vm.Expired || !s.offeredTo(vm.Metadata, pool) })
	if len(s.owner().lookalikes(listed)) > 0 {
		offers = nil // An offer names no ID, so it may be meant for the other cluster of this name.
	}
	standbys := slices.DeleteFunc(listed, func(vm spi.ListedVM) bool { return vm.Expired || !s.readyStandby(vm.ID, vm.Metadata, s.shapeOf(b)) })

	for i, spare := range slices.Concat(offers, standbys) {
		if !d.reserve(spare.ID, s.machine.Name) {
			continue
		}
		claim := at
		claim.VMID, claim.HandedOver, claim.VApp = spare.ID, i < len(offers), spare.VAppName
		claim.Shared = at.Shared || claim.HandedOver // either way, a vApp that does not go with the Machine

		vm, misfit := s.inspect(ctx, &claim, b)
		if misfit != nil {
			d.release(spare.ID)
			if ctx.Err() != nil {
				return nil, misfit
			}
			if claim.HandedOver {
				d.cluster.Eventf(s.machine, corev1.EventTypeWarning, "HandOverRefused", "VM %q is not claimed: %v", spare.Name, misfit)
			}
			continue
		}
		if err := d.record(ctx, requested, &claim); err != nil {
			return nil, err
		}
		s.placement = &claim
		d.options.StepTook("claim", time.Since(began))
		d.tell(s, "VMClaimed", "Claimed VM %q (%s) instead of cloning one", vm.Name, vm.ID)
		return &held{VM: vm}, nil
	}
	return nil, nil
}

// reclaim finds the VM of an earlier Machine of this name that was lost, if it is not where the
// class would put it now. Without this, two VMs of one name would run. It returns nil if there is none.
func (d *Driver) reclaim(ctx context.Context, s *subject, requested *v1alpha1.Machine, at placement) (*held, error) {
	brief, cancel := context.WithTimeout(ctx, spareSearch)
	defer cancel()
	places := []site{at.site}
	// The earlier Machine may have had another class.
	for _, other := range slices.Concat(d.sweptSites(s.class), ledgersOf(d.cluster.CachedClasses())) {
		if s.sweeps(other) && !slices.ContainsFunc(places, func(place site) bool { return place.VDCID == other.VDCID }) {
			places = append(places, other)
		}
	}
	for _, place := range places {
		// claimSpare has just read the first. A former VDC that cannot be listed must not hold up every Machine.
		listed, _ := s.listing(brief, place.VDCID, justNow)
		for _, candidate := range listed {
			if !s.owner().tagged(candidate.ID, candidate.Metadata) || candidate.Metadata[metadataMachine] != s.machine.Name {
				continue
			}
			vm, err := s.vcd.VM(ctx, candidate.ID)
			if errors.Is(err, spi.ErrForbidden) {
				continue // the listing lags behind a deletion
			} else if err != nil {
				return nil, fmt.Errorf("read VM %q (%s), which an earlier Machine of this name has left: %w", candidate.Name, candidate.ID, err)
			}
			at.VDC, at.VDCID, at.VApp, at.VMID = place.VDC, place.VDCID, candidate.VAppName, vm.ID
			at.Shared = !strings.HasSuffix(at.VApp, s.owner().vAppSuffix())
			if err := d.record(ctx, requested, &at); err != nil {
				return nil, err
			}
			s.placement = &at
			d.tell(s, "VMClaimed", "Took over VM %q (%s) in vApp %q, which an earlier Machine of this name has left", vm.Name, vm.ID, at.VApp)
			return &held{VM: vm, tagged: true}, nil
		}
	}
	return nil, ctx.Err()
}

// inspect reads a spare, which a listing only hints at, and returns why it cannot be claimed.
func (s *subject) inspect(ctx context.Context, claim *placement, b blueprint) (*spi.VM, error) {
	vm, err := s.vcd.VM(ctx, claim.VMID)
	if err != nil {
		return nil, err
	}
	metadata, err := s.vcd.Metadata(ctx, vm.ID)
	switch {
	case err != nil:
	case claim.HandedOver:
		err = s.misfit(vm, claim.VApp, metadata, b)
	case s.ownStandby(vm.ID, metadata) && !untouched(vm):
		// A listing does not show all that spoils a standby, which would count as ready for ever.
		err = cmp.Or(s.vcd.SetMetadata(ctx, vm, map[string]string{metadataStandby: retired}), errors.New("it has been used"))
	default:
		err = s.checkVApp(claim.VApp)
	}
	if err == nil && (vm.Busy() || !s.stillSpare(claim, vm, metadata)) {
		err = errors.New("it is busy, or no longer on offer")
	}
	return vm, err
}

// stillSpare reports whether nobody has used the VM, or withdrawn it.
func (s *subject) stillSpare(claim *placement, vm *spi.VM, metadata map[string]string) bool {
	if claim.HandedOver {
		return s.offeredTo(metadata, poolOf(s.spec, s.machine)) && namesItself(metadata, vm.ID) && vm.Power() == spi.PowerOff
	}
	return s.ownerAt(claim.site).tagged(vm.ID, metadata) && isShape(metadata[metadataStandby]) && untouched(vm)
}

func untouched(vm *spi.VM) bool {
	return !vm.Deployed && vm.Power() == spi.PowerOff && !guest.Configured(vm) && !vm.HasNamedDisks()
}

// readClaim returns the VM that the placement names, with its metadata, or errGone.
func (s *subject) readClaim(ctx context.Context) (*held, map[string]string, error) {
	id := s.placement.VMID
	// A tag from before a restart may still be on its way.
	vm, err := s.vcd.IdleVM(ctx, id)
	if errors.Is(err, spi.ErrForbidden) {
		return nil, nil, s.proveGone(ctx, id, err)
	} else if err != nil {
		return nil, nil, fmt.Errorf("read the claimed VM %s: %w", id, err)
	}
	metadata, err := s.vcd.Metadata(ctx, id)
	if err != nil {
		return nil, nil, fmt.Errorf("read the metadata of VM %q: %w", vm.Name, err)
	}
	return &held{VM: vm, tagged: s.owner().tagged(id, metadata) && metadata[metadataMachine] == s.machine.Name}, metadata, nil
}

// taggedClaim returns the claimed VM if it bears the Machine's tag, or else errGone.
func (s *subject) taggedClaim(ctx context.Context) (*held, error) {
	vm, _, err := s.readClaim(ctx)
	if err == nil && !vm.tagged {
		return nil, errGone
	}
	return vm, err
}

// resumeClaim returns errGone if the Machine must start over.
func (s *subject) resumeClaim(ctx context.Context) (*held, error) {
	vm, metadata, err := s.readClaim(ctx)
	if err == nil && !vm.tagged && !s.stillSpare(s.placement, vm.VM, metadata) {
		return nil, errGone
	}
	return vm, err
}
