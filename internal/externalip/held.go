package externalip

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// spacesAge is how long we rely on which IP Spaces a gateway has, since only a provider changes that.
const spacesAge = readcache.Retention

// errNotOurs means that somebody has described an allocation between our reading and our writing.
var errNotOurs = errors.New("somebody else has put a description on the allocation")

// allocation is an address that the org holds in an IP Space.
type allocation struct {
	edge.Allocation
	space *edge.IPSpace
}

func (a allocation) address(purpose owner.Purpose) Address {
	return Address{IP: a.Address, Purpose: purpose, Space: a.space.Name, AllocationID: a.ID}
}

// allocations lists those of the whole org. A gateway that has ranges of its own has none.
func (a Addresses) allocations(ctx context.Context, maxAge time.Duration) ([]allocation, error) {
	if !a.gateway.UsesIPSpaces {
		return nil, nil
	}
	spaces, err := a.gateway.IPSpaces(ctx, spacesAge)
	if err != nil {
		return nil, err
	}
	var all []allocation
	for _, space := range spaces {
		listed, err := space.Allocations(ctx, maxAge)
		if err != nil {
			return nil, err
		}
		for _, allocated := range listed {
			all = append(all, allocation{allocated, space})
		}
	}
	return all, nil
}

// space returns the IP Space that a note names. It is an error if the user no longer sees it, since the allocation may still be there.
func (a Addresses) space(ctx context.Context, id string) (*edge.IPSpace, error) {
	spaces, err := a.gateway.IPSpaces(ctx, spacesAge)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(spaces, func(s *edge.IPSpace) bool { return s.ID == id }); i >= 0 {
		return spaces[i], nil
	}
	return nil, rest.Errorf(rest.ErrForbidden, "an address was allocated from IP Space %s, which this user no longer sees; if that space is gone, remove the note that names it", rest.Scrub(id))
}

func (a Addresses) isMarkedFor(purpose owner.Purpose, description string) bool {
	marked, ours := a.owner.PurposeOf(description)
	return ours && marked.Same(purpose)
}

// held returns the allocations that a mark or the note shows to be the purpose's. It brings the ledger in line with them, but does not save it.
func (a Addresses) held(ctx context.Context, l *ledger, maxAge time.Duration) ([]allocation, error) {
	all, err := a.allocations(ctx, maxAge)
	if err != nil {
		return nil, err
	}
	for _, e := range l.entries {
		if e.ID == "" || slices.ContainsFunc(all, func(allocated allocation) bool { return allocated.ID == e.ID }) {
			continue
		}
		space, err := a.space(ctx, e.Space)
		if err != nil {
			return nil, err
		}
		unlisted, err := space.Allocation(ctx, e.ID)
		if rest.IsMissing(err) && time.Since(e.Since) < edge.SettleTime {
			// A refusal proves nothing, and neither does the list while the allocation is so new.
			unlisted, err = space.AwaitListed(ctx, e.ID)
		} else if rest.IsMissing(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if unlisted.ID != "" {
			all = append(all, allocation{unlisted, space})
		}
	}

	held := slices.DeleteFunc(all, func(allocated allocation) bool {
		noted := allocated.Description == "" && l.has(allocated.ID)
		return !noted && !a.isMarkedFor(l.purpose, allocated.Description)
	})
	l.drop(func(e *entry) bool {
		return e.ID != "" && !slices.ContainsFunc(held, func(h allocation) bool { return h.ID == e.ID })
	})
	for _, h := range held {
		l.add(h)
	}
	return held, nil
}

// mark writes the purpose's mark on an allocation that has no description, the former one, or an older mark of the purpose.
func (a Addresses) mark(ctx context.Context, purpose owner.Purpose, allocated allocation, former string) error {
	mark := a.owner.Mark(purpose)
	// VCD sets Used by itself, and takes no description in that state.
	if allocated.Description == mark || allocated.Usage == edge.Used {
		return nil
	}
	return allocated.space.UpdateAllocation(ctx, allocated.ID, func(now *edge.Allocation) error {
		if now.Description != "" && now.Description != former && !a.isMarkedFor(purpose, now.Description) {
			return errNotOurs
		}
		if now.Usage != edge.Used {
			now.Usage, now.Description = edge.UsedManually, mark
		}
		return nil
	})
}

// Described returns the allocated addresses that have exactly this description, such as that of another cloud controller.
func (a Addresses) Described(ctx context.Context, description string, maxAge time.Duration) ([]netip.Addr, error) {
	all, err := a.allocations(ctx, maxAge)
	var found []netip.Addr
	for _, allocated := range all {
		if description != "" && allocated.Description == description {
			found = append(found, allocated.Address)
		}
	}
	return found, err
}

// Adopt makes the allocations that have exactly this description the purpose's, so that Get finds them and Release releases them.
// That includes any which their former controller has failed to release. Adopt succeeds if there are none.
func (a Addresses) Adopt(ctx context.Context, purpose owner.Purpose, description string, note Note) error {
	all, err := a.allocations(ctx, time.Second)
	if err != nil || description == "" {
		return err
	}
	l := a.openLedger(purpose, note)
	for _, allocated := range all {
		if allocated.Description != description {
			continue
		}
		l.add(allocated)
		if err := l.save(ctx); err != nil {
			return err
		}
		if err := a.mark(ctx, l.purpose, allocated, description); err != nil {
			return rest.Wrap(err, "adopt %s", allocated.Address)
		}
	}
	return nil
}

func (a Addresses) releaseAllocations(ctx context.Context, l *ledger, keep []netip.Addr, maxAge time.Duration) error {
	if err := a.settle(ctx, l); err != nil {
		return err
	}
	held, err := a.held(ctx, l, maxAge)
	if err != nil {
		return err
	}
	for _, h := range held {
		if slices.Contains(keep, h.Address) {
			continue
		}
		// The note must name the allocation before that loses its mark.
		if err := l.save(ctx); err != nil {
			return err
		}
		if err := a.release(ctx, l.purpose, h); err != nil {
			return rest.Wrap(err, "release %s", h.Address)
		}
		l.drop(func(e *entry) bool { return e.ID == h.ID })
	}
	return l.save(ctx)
}

func (a Addresses) release(ctx context.Context, purpose owner.Purpose, h allocation) error {
	// Our mark hides whether the address is in use, and it could not be put back once VCD has set the state to Used.
	used, err := a.gateway.UsedAddresses(ctx, readcache.Fresh)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(used, func(u edge.UsedAddress) bool { return u.Address == h.Address }); i >= 0 {
		return rest.Errorf(ErrInUse, "edge gateway %q still uses it for %s; delete the rule or virtual service that has it", a.gateway.Name, rest.Scrub(used[i].Category))
	}

	if err = a.unmarkAndDelete(ctx, purpose, h); errors.Is(err, rest.ErrRejected) {
		// The task by which a process before this one marked it may have ended between our two steps.
		err = a.unmarkAndDelete(ctx, purpose, h)
	}
	if rest.IsMissing(err) {
		// So may the task by which such a process released it, after we had listed it.
		now, listErr := h.space.Allocations(ctx, readcache.Fresh)
		if listErr == nil && !slices.ContainsFunc(now, func(listed edge.Allocation) bool { return listed.ID == h.ID }) {
			return nil
		}
	}
	return err
}

func (a Addresses) unmarkAndDelete(ctx context.Context, purpose owner.Purpose, h allocation) error {
	err := h.space.UpdateAllocation(ctx, h.ID, func(now *edge.Allocation) error {
		switch {
		case now.Description != "" && !a.isMarkedFor(purpose, now.Description):
			return errNotOurs
		case now.Usage == edge.Used:
			return rest.Errorf(ErrInUse, "IP Space %q shows it as used; delete the rule or virtual service that has it", h.space.Name)
		}
		now.Usage, now.Description = edge.Unused, ""
		return nil
	})
	switch {
	case errors.Is(err, errNotOurs):
		return nil
	case err != nil:
		return err
	}
	return h.space.DeleteAllocation(ctx, h.ID)
}
