package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// refillWave bounds how long standbys can hold up a Machine that comes just after them.
const refillWave = 8

// Stock says how a class's standby VMs stand.
type Stock struct {
	Ready, Wanted int
	// Short is true if more are to be made as soon as they may be.
	Short bool
}

// stocktaking is one pass over a class's standbys.
type stocktaking struct {
	*Driver
	class *class
	// wanted is how many may stay, and shape what they must be like. An empty one lets any stay.
	wanted int
	shape  string

	ledger []standby
	save   func(string) error
	vdcID  string
	listed []spi.ListedVM
}

// TendStandbys removes the class's standbys that are outdated, used or too many
// and, if refill is set, makes some of those that are missing. The class must
// be current. save must write its api.AnnotationStandbys before it returns.
func (d *Driver) TendStandbys(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret, refill bool, save func(string) error) (Stock, error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()

	ledger, err := standbysOf(machineClass)
	if err != nil {
		return Stock{}, err
	}
	if err := d.Identify(ctx); err != nil {
		return Stock{}, err
	}
	// Entries that came with a copy of the class are dropped, and never acted on.
	if own := slices.DeleteFunc(slices.Clone(ledger), func(entry standby) bool { return !d.ownsSite(entry.site, machineClass.Namespace) }); len(own) < len(ledger) {
		if err := save(encodeStandbys(own)); err != nil {
			return Stock{}, err
		}
		ledger = own
	}
	c, err := d.open(machineClass, secret)
	leaving := machineClass.DeletionTimestamp != nil
	switch {
	case err != nil && leaving && len(ledger) > 0:
		return Stock{}, err
	case err != nil || c.mistakes != nil && !leaving:
		return Stock{}, nil // it is not known what the class wants, and the class loop says why
	}

	t := &stocktaking{Driver: d, class: c, ledger: ledger, save: save}
	if !leaving {
		t.wanted = c.spec.Standby
	}
	if err := t.survey(ctx); err != nil && (!leaving || len(ledger) == 0) {
		return Stock{Wanted: t.wanted}, err
	}
	ready, err := t.weed(ctx)
	if err == nil && refill && ready < t.wanted && d.spares.mayRefill(t.vdcID) {
		var made int
		made, err = t.refill(ctx, min(t.wanted-ready, refillWave))
		ready += made
	}
	return Stock{Ready: ready, Wanted: t.wanted, Short: refill && ready < t.wanted}, err
}

// survey learns what the class asks for now, and restores a ledger that was lost, as when a class is applied anew.
func (t *stocktaking) survey(ctx context.Context) error {
	c := t.class
	vdc, err := c.home(ctx)
	if err != nil {
		return err
	}
	if t.vdcID = vdc.ID; t.wanted > 0 {
		b, err := c.resolve(ctx, vdc.ID)
		if err != nil {
			return err
		}
		t.shape = c.shapeOf(b)
	}
	if t.listed, err = c.listing(ctx, vdc.ID, t.options.HintAge); err != nil {
		return err
	}
	for _, vm := range t.listed {
		name := vm.Metadata[metadataMachine]
		if !c.ownStandby(vm.ID, vm.Metadata) || slices.ContainsFunc(t.ledger, func(s standby) bool { return s.Machine == name }) || t.taken()[vm.ID] != "" {
			continue
		}
		home, err := c.newPlacement(ctx, name)
		if err != nil {
			return err
		}
		t.ledger = append(t.ledger, standbyAround(vm, home.site))
	}
	return nil
}

// weed settles each entry of the ledger, and returns how many are ready.
func (t *stocktaking) weed(ctx context.Context) (ready int, _ error) {
	// Those that the listing shows to be well cost no request, and are the ones to stay.
	var kept, doubtful []standby
	taken := t.taken()
	for _, entry := range t.ledger {
		well := slices.ContainsFunc(t.listed, func(vm spi.ListedVM) bool {
			_, held := taken[vm.ID]
			return vm.Name == entry.Machine && strings.EqualFold(vm.VAppName, entry.VApp) && vm.Power == spi.PowerOff && !held && t.class.readyStandby(vm.ID, vm.Metadata, t.shape)
		})
		if well && !t.expired(entry) && len(kept) < t.wanted {
			kept = append(kept, entry)
		} else {
			doubtful = append(doubtful, entry)
		}
	}

	ready, room := len(kept), t.wanted-len(kept)
	fates, errs := make([]fate, len(doubtful)), make([]error, len(doubtful))
	var all sync.WaitGroup
	for i, entry := range doubtful {
		mayStay := entry.Shape == t.shape && room > 0 && !t.expired(entry)
		if mayStay {
			room--
		}
		all.Go(func() { fates[i], errs[i] = t.settle(ctx, entry, mayStay) })
	}
	all.Wait()

	for i, entry := range doubtful {
		if fates[i] != gone {
			kept = append(kept, entry)
		}
		if fates[i] == inStock {
			ready++
		}
	}
	t.ledger = kept
	return ready, joined(append(errs, t.save(encodeStandbys(kept)))...)
}

// refill writes the ledger first, so that no VM is ever made that nothing knows of.
func (t *stocktaking) refill(ctx context.Context, count int) (made int, _ error) {
	t.spares.refills.Add(1)
	defer t.spares.refills.Add(-1)

	var entries []standby
	for range count {
		at, err := t.class.newPlacement(ctx, "standby-"+rand.String(10))
		if err != nil {
			return 0, err
		}
		entries = append(entries, standby{placement: *at, Shape: t.shape})
	}
	if at := entries[0]; at.Shared {
		vApp, err := t.class.vcd.VApp(ctx, at.place())
		if err != nil {
			return 0, fmt.Errorf("read %s: %w", at, err)
		}
		if err := t.class.refuseForeignVApp(vApp); err != nil {
			return 0, err
		}
	}
	if err := t.save(encodeStandbys(slices.Concat(t.ledger, entries))); err != nil {
		return 0, err
	}

	errs := make([]error, count)
	var all sync.WaitGroup
	for i, entry := range entries {
		all.Go(func() {
			s := t.class.standbySubject(entry.placement)
			vm, err := t.cloneFor(ctx, s)
			if err == nil {
				err = t.finish(ctx, s, vm, entry.Shape)
			}
			errs[i] = t.giveUpIfNoRoom(ctx, s, err)
		})
	}
	all.Wait()

	failed := slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(failed) > 0 {
		return count - len(failed), fmt.Errorf("%d of %d standby VMs could not be made: %w", len(failed), count, failed[0])
	}
	return count, nil
}

func (t *stocktaking) finish(ctx context.Context, s *subject, vm *held, shape string) error {
	sized, err := s.size(ctx, vm)
	if err != nil {
		return fmt.Errorf("size VM %q (%s): %w", vm.Name, vm.ID, err)
	}
	return s.mark(ctx, sized, map[string]string{metadataStandby: shape})
}

// giveUpIfNoRoom removes a half-made standby, which would only hold quota.
func (t *stocktaking) giveUpIfNoRoom(ctx context.Context, s *subject, err error) error {
	if !errors.Is(err, spi.ErrExhausted) {
		return err
	}
	t.spares.noteNoRoom(s.placement.VDCID)
	return joined(err, t.removeAll(ctx, s))
}
