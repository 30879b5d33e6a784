package standby

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// maxRefill is how many standbys one pass makes. It bounds how long they can hold up a Machine that comes just after them.
const maxRefill = 8

// refill makes standbys. It saves the ledger first, so that no VM is ever made that nothing knows of.
func (c *classSync) refill(ctx context.Context, count int) (made int, _ error) {
	c.refills.Add(1)
	defer c.refills.Add(-1)

	var entries []record.Standby
	for range count {
		at, err := c.class.NewPlacement(ctx, "standby-"+rand.String(10))
		if err != nil {
			return 0, err
		}
		entries = append(entries, record.Standby{Placement: *at, Shape: c.shape})
	}
	if at := entries[0]; at.Shared {
		vApp, err := c.class.VCD.VApp(ctx, at.Place())
		if err != nil {
			return 0, fmt.Errorf("read %s: %w", at, err)
		}
		if err := c.class.RefuseForeignVApp(vApp); err != nil {
			return 0, err
		}
	}
	if err := c.save(record.EncodeStandbys(slices.Concat(c.ledger, entries))); err != nil {
		return 0, err
	}

	errs := make([]error, count)
	var all sync.WaitGroup
	for i, entry := range entries {
		all.Go(func() {
			s := c.instances.StandbyScope(c.class, entry.Placement)
			vm, err := s.Clone(ctx)
			if err == nil {
				err = finish(ctx, s, vm, entry.Shape)
			}
			errs[i] = c.giveUpIfNoRoom(ctx, s, err)
		})
	}
	all.Wait()

	failed := slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(failed) > 0 {
		return count - len(failed), fmt.Errorf("%d of %d standby VMs could not be made: %w", len(failed), count, failed[0])
	}
	return count, nil
}

// finish sizes a cloned standby, and then marks it as ready.
func finish(ctx context.Context, s *instance.Scope, vm *instance.VM, shape string) error {
	sized, err := s.Size(ctx, vm)
	if err != nil {
		return fmt.Errorf("size VM %q (%s): %w", vm.Name, vm.ID, err)
	}
	return s.Mark(ctx, sized, map[string]string{owner.KeyStandby: shape})
}

// giveUpIfNoRoom passes an error on. If it is a lack of room, it first removes the half-made standby, which would only hold quota.
func (m *Manager) giveUpIfNoRoom(ctx context.Context, s *instance.Scope, err error) error {
	if !errors.Is(err, spi.ErrExhausted) {
		return err
	}
	m.noteNoRoom(s.Placement.VDCID)
	return problem.Join(err, s.DeleteAll(ctx))
}
