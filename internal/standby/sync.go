package standby

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Stock says how a class's standby VMs stand.
type Stock struct {
	Ready, Wanted int
	// Short is true if more are to be made as soon as they may be.
	Short bool
}

// classSync is one pass over the standbys of a class.
type classSync struct {
	*Manager
	class *machineclass.Class
	// wanted is how many standbys may stay, and shape what they must be like.
	wanted int
	shape  string

	ledger []record.Standby
	save   func(string) error
	vdcID  string
	listed []spi.ListedVM
}

// syncResult is what has become of one standby.
type syncResult int

const (
	// A pending standby stays in the ledger, but does not count as ready: it is being claimed, or something has failed.
	pending syncResult = iota
	// A ready standby can be claimed.
	ready
	// A standby that is gone is proved deleted, or has become a Machine's.
	gone
)

// Sync removes the class's standbys that are outdated, used or too many and, if refill is set, makes some of
// those that are missing. The class must be current. save must write its api.AnnotationStandbys before it returns.
func (m *Manager) Sync(ctx context.Context, object *v1alpha1.MachineClass, secret *corev1.Secret, refill bool, save func(string) error) (Stock, error) {
	ledger, err := m.ownEntries(ctx, object, save)
	if err != nil {
		return Stock{}, err
	}
	class, err := m.instances.Classes.Open(object, secret)
	deleting := object.DeletionTimestamp != nil
	// A class that is being deleted must get rid of its standbys, however broken it is.
	mustDrain := deleting && len(ledger) > 0
	switch {
	case err != nil && mustDrain:
		return Stock{}, err
	case err != nil, class.ValidationErr != nil && !deleting:
		return Stock{}, nil //nolint:nilerr // It is not known what the class wants, and the class loop says why.
	}

	pass := &classSync{Manager: m, class: class, ledger: ledger, save: save}
	if !deleting {
		pass.wanted = class.Spec.Standby
	}
	if err := pass.observe(ctx); err != nil && !mustDrain {
		return Stock{Wanted: pass.wanted}, err
	}
	count, err := pass.prune(ctx)
	if err == nil && refill && count < pass.wanted && m.mayRefill(pass.vdcID) {
		var made int
		made, err = pass.refill(ctx, min(pass.wanted-count, maxRefill))
		count += made
	}
	return Stock{Ready: count, Wanted: pass.wanted, Short: refill && count < pass.wanted}, err
}

// ownEntries reads the class's ledger. Entries that came with a copy of the class are dropped from it, and never acted on.
func (m *Manager) ownEntries(ctx context.Context, object *v1alpha1.MachineClass, save func(string) error) ([]record.Standby, error) {
	all, err := record.StandbysOf(object)
	if err != nil {
		return nil, err
	}
	if err := m.cluster.Identify(ctx); err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(slices.Clone(all), func(entry record.Standby) bool { return !m.cluster.OwnsSite(entry.Site, object.Namespace) })
	if len(own) < len(all) {
		return own, save(record.EncodeStandbys(own))
	}
	return own, nil
}

// observe learns what the class asks for now. It also restores a ledger that was lost, as when a class is applied anew.
func (c *classSync) observe(ctx context.Context) error {
	vdc, err := c.class.CurrentVDC(ctx)
	if err != nil {
		return err
	}
	c.vdcID = vdc.ID
	if c.wanted > 0 {
		resolved, err := c.class.Resolve(ctx, vdc.ID)
		if err != nil {
			return err
		}
		c.shape = ShapeOf(c.class, resolved)
	}
	if c.listed, err = c.class.ListVMs(ctx, vdc.ID, c.hintAge()); err != nil {
		return err
	}
	for _, vm := range c.listed {
		name := vm.Metadata[owner.KeyMachine]
		if !c.class.OwnsStandby(vm.ID, vm.Metadata) || record.HasStandby(c.ledger, name) || c.reservations.heldByMachine(vm.ID) {
			continue
		}
		at, err := c.class.NewPlacement(ctx, name)
		if err != nil {
			return err
		}
		c.ledger = append(c.ledger, entryOf(vm, at.Site))
	}
	return nil
}

// prune brings each entry of the ledger to an end state, saves the ledger, and returns how many standbys are ready.
func (c *classSync) prune(ctx context.Context) (count int, _ error) {
	if len(c.ledger) == 0 {
		return 0, c.save(record.EncodeStandbys(nil))
	}
	// Those that the listing shows to be ready cost no request, and are the ones to stay.
	var kept, toRead []record.Standby
	taken := c.reservations.all()
	for _, entry := range c.ledger {
		listedReady := c.anyListed(entry, func(vm spi.ListedVM) bool {
			_, held := taken[vm.ID]
			return vm.Power == spi.PowerOff && !held && isReady(c.class, vm.ID, vm.Metadata, c.shape)
		})
		if listedReady && !c.expired(entry) && len(kept) < c.wanted {
			kept = append(kept, entry)
		} else {
			toRead = append(toRead, entry)
		}
	}

	count, room := len(kept), c.wanted-len(kept)
	results, errs := make([]syncResult, len(toRead)), make([]error, len(toRead))
	var all sync.WaitGroup
	for i, entry := range toRead {
		mayStay := entry.Shape == c.shape && room > 0 && !c.expired(entry)
		if mayStay {
			room--
		}
		all.Go(func() { results[i], errs[i] = c.syncOne(ctx, entry, mayStay) })
	}
	all.Wait()

	for i, entry := range toRead {
		if results[i] != gone {
			kept = append(kept, entry)
		}
		if results[i] == ready {
			count++
		}
	}
	c.ledger = kept
	return count, problem.Join(append(errs, c.save(record.EncodeStandbys(kept)))...)
}

// anyListed reports whether the listing has a VM of the entry's name and vApp that matches.
func (c *classSync) anyListed(entry record.Standby, matches func(spi.ListedVM) bool) bool {
	return slices.ContainsFunc(c.listed, func(vm spi.ListedVM) bool {
		return vm.Name == entry.Machine && strings.EqualFold(vm.VAppName, entry.VApp) && matches(vm)
	})
}

// expired reports whether the standby's storage lease has ended, so that it cannot be started.
func (c *classSync) expired(entry record.Standby) bool {
	return c.anyListed(entry, func(vm spi.ListedVM) bool { return vm.Expired })
}

// syncOne reads a standby directly, and keeps, finishes or removes it.
func (c *classSync) syncOne(ctx context.Context, entry record.Standby, mayStay bool) (syncResult, error) {
	s := c.instances.StandbyScope(c.class, entry.Placement)
	vms, err := s.FindAll(ctx)
	if err != nil {
		return pending, err
	}
	if len(vms) == 0 {
		if vms, err = c.findMoved(ctx, entry); err != nil {
			return pending, err
		}
		return c.remove(ctx, s, vms)
	}

	vm := vms[0]
	usable := len(vms) == 1 && !vm.Unfinished() && isUntouched(vm.VM)
	if !mayStay || !usable {
		return c.remove(ctx, s, vms)
	}
	if _, held := c.reservations.all()[vm.ID]; held {
		return pending, nil
	}
	metadata, err := c.class.VCD.Metadata(ctx, vm.ID)
	if err != nil {
		return pending, err
	}
	if isReady(c.class, vm.ID, metadata, entry.Shape) {
		return ready, nil
	}
	// A clone inherits its template's metadata. So metadata with another VM's ID means that this standby has not been tagged yet.
	halfMade := metadata[owner.KeyStandby] == "" || metadata[owner.KeyVMID] != vm.ID
	if !halfMade {
		return c.remove(ctx, s, vms)
	}
	if err := c.giveUpIfNoRoom(ctx, s, finish(ctx, s, vm, entry.Shape)); err != nil {
		return pending, err
	}
	return ready, nil
}

// findMoved finds a standby by its metadata, after somebody has renamed or moved it, or its vApp.
func (c *classSync) findMoved(ctx context.Context, entry record.Standby) (vms []*instance.VM, _ error) {
	for _, listed := range c.listed {
		if !c.class.OwnsStandby(listed.ID, listed.Metadata) || listed.Metadata[owner.KeyMachine] != entry.Machine {
			continue
		}
		vm, err := c.class.VCD.VM(ctx, listed.ID)
		if errors.Is(err, spi.ErrForbidden) {
			continue
		} else if err != nil {
			return nil, err
		}
		vms = append(vms, &instance.VM{VM: vm, Tagged: true})
	}
	return vms, nil
}
