package externalip

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

const (
	// maxAllocations is how many requests to allocate one call of Get sends that have no clear answer.
	maxAllocations = 3
	// taskWindow is how far the start of a request's task can be from the time in its note. It covers a long queue, and clocks that differ.
	taskWindow = 15 * time.Minute
)

// fromIPSpaces is Get for a gateway that uses IP Spaces.
func (a Addresses) fromIPSpaces(ctx context.Context, r Request) (netip.Addr, error) {
	l := a.openLedger(r.Purpose, r.Note)
	ip, err := a.present(ctx, r, l, r.MaxAge)

	var unclear error
	for sent := 0; !ip.IsValid() && err == nil; sent++ {
		// An old list does for finding the address, but not for finding that there is none.
		if ip, err = a.present(ctx, r, l, min(r.MaxAge, time.Second)); ip.IsValid() || err != nil {
			break
		}
		if sent == maxAllocations {
			err = cmp.Or(unclear, rest.Errorf(rest.ErrUnavailable, "%d requests to allocate an address have not given one", sent))
			break
		}
		if unclear = a.allocate(ctx, r, l); unclear != nil && (ctx.Err() != nil || !errors.Is(unclear, rest.ErrUnavailable)) {
			err = unclear
		}
	}
	if err != nil {
		return netip.Addr{}, err
	}
	if err := l.save(ctx); err != nil {
		return netip.Addr{}, err
	}
	return ip, nil
}

// present returns the address that answers the request without a new allocation, or zero. It finishes an allocation that was begun.
func (a Addresses) present(ctx context.Context, r Request, l *ledger, maxAge time.Duration) (netip.Addr, error) {
	if err := a.settle(ctx, l); err != nil {
		return netip.Addr{}, err
	}
	held, err := a.held(ctx, l, maxAge)
	if err != nil {
		return netip.Addr{}, err
	}

	wanted := r.Address
	if !wanted.IsValid() && len(held) != 1 {
		// The address that clients know comes first, even if it is not the cluster's own allocation.
		inUse, err := a.inUseFor(ctx, r.Purpose, maxAge)
		if err != nil {
			return netip.Addr{}, err
		}
		if len(inUse) > 0 {
			wanted = inUse[0]
		}
	}
	for _, h := range held {
		if wanted.IsValid() && h.Address != wanted {
			continue
		}
		switch err := a.mark(ctx, r.Purpose, h, ""); {
		case errors.Is(err, errNotOurs):
			l.drop(func(e *entry) bool { return e.ID == h.ID })
		case err != nil:
			return netip.Addr{}, rest.Wrap(err, "mark %s", h.Address)
		default:
			// A caller without a note can find the address again only in the list.
			_, err := h.space.AwaitListed(ctx, h.ID)
			return h.Address, err
		}
	}
	if r.Address.IsValid() {
		return a.borrow(ctx, r, maxAge)
	}
	return wanted, nil
}

// borrow returns the address that the user asks for if the org has allocated it already, and otherwise zero.
func (a Addresses) borrow(ctx context.Context, r Request, maxAge time.Duration) (netip.Addr, error) {
	all, err := a.allocations(ctx, maxAge)
	i := slices.IndexFunc(all, func(allocated allocation) bool { return allocated.Address == r.Address })
	if err != nil || i < 0 {
		return netip.Addr{}, err
	}
	if _, marked := owner.ParsePurpose(all[i].Description); marked {
		return netip.Addr{}, rest.Errorf(ErrTaken, "%s is allocated for something else, as its description says: %q; use another address", r.Address, rest.Scrub(all[i].Description))
	}
	if err := a.useAsItIs(ctx, r); err != nil {
		return netip.Addr{}, err
	}
	return r.Address, nil
}

// spacesFor returns the IP Spaces to try for a request.
func (a Addresses) spacesFor(ctx context.Context, r Request, maxAge time.Duration) ([]*edge.IPSpace, error) {
	all, err := a.gateway.IPSpaces(ctx, maxAge)
	if err != nil {
		return nil, err
	}
	those := func(fit func(*edge.IPSpace) bool) []*edge.IPSpace {
		return slices.DeleteFunc(slices.Clone(all), func(s *edge.IPSpace) bool { return !fit(s) })
	}
	var choices []lookup.Reference
	for _, s := range all {
		choices = append(choices, lookup.Reference{Name: s.Name, HREF: s.ID})
	}
	if len(all) == 0 {
		return nil, rest.Errorf(rest.ErrInvalid, "edge gateway %q uses IP Spaces, but this user sees none; ask VCD's provider for one, and check the user's rights", a.gateway.Name)
	}

	if r.Address.IsValid() {
		fitting := those(func(s *edge.IPSpace) bool { return len(s.Ranges) == 0 || contains(s.Ranges, r.Address) })
		if len(fitting) == 0 {
			return nil, rest.Errorf(rest.ErrInvalid, "%s is in none of the IP Spaces of edge gateway %q, which are %s", r.Address, a.gateway.Name, lookup.List(choices))
		}
		return fitting, nil
	}
	if r.Space != "" {
		picked, err := lookup.Pick("IP Space", r.Space, choices)
		return those(func(s *edge.IPSpace) bool { return s.ID == picked.HREF }), err
	}
	if suggested := those(func(s *edge.IPSpace) bool { return s.Public && s.Suggested }); len(suggested) > 0 {
		return suggested, nil
	}
	if public := those(func(s *edge.IPSpace) bool { return s.Public }); len(public) == 1 {
		return public, nil
	}
	return nil, rest.Errorf(rest.ErrInvalid, "VCD names no public IP Space for edge gateway %q; name the IP Space to use, out of %s", a.gateway.Name, lookup.List(choices))
}

// allocate asks one space after another until one does not refuse. It leaves the request in the ledger, for settle to finish.
func (a Addresses) allocate(ctx context.Context, r Request, l *ledger) error {
	spaces, err := a.spacesFor(ctx, r, spacesAge)
	if err != nil {
		return err
	}
	var refusals []error
	for _, space := range spaces {
		err := a.allocateFrom(ctx, space, r.Address, l)
		if !errors.Is(err, rest.ErrExhausted) && !errors.Is(err, rest.ErrRejected) {
			return err
		}
		refusals = append(refusals, err)
	}

	refused := rest.Scrub(errors.Join(refusals...).Error())
	room, err := a.Free(ctx, netip.Prefix{}, spaces[0].ID, readcache.Fresh)
	switch {
	case len(spaces) == 1 && err == nil && room == Room{}:
		return rest.Errorf(rest.ErrExhausted, "the org has used up its quota in IP Space %q; release an address, or ask VCD's provider for more: %s", spaces[0].Name, refused)
	case r.Address.IsValid():
		return rest.Errorf(ErrTaken, "%s cannot be allocated, perhaps because another org has it; use another address: %s", r.Address, refused)
	}
	return rest.Errorf(rest.ErrExhausted, "no IP Space of edge gateway %q gives an address; release one, or ask VCD's provider for more: %s", a.gateway.Name, refused)
}

func (a Addresses) allocateFrom(ctx context.Context, space *edge.IPSpace, ip netip.Addr, l *ledger) error {
	if byValue, err := space.AllocatesByValue(ctx); err != nil {
		return err
	} else if ip.IsValid() && !byValue {
		return rest.Errorf(rest.ErrInvalid, "%s is not allocated, and a given address can be allocated only from VCD 10.4.2 on; ask for an address that the org has allocated, or for none", ip)
	}
	before, err := space.Allocations(ctx, time.Second)
	if err != nil {
		return err
	}
	request := &entry{For: l.subject, Space: space.ID, Address: ip, Since: now()}
	for _, allocated := range before {
		if allocated.Usage == edge.Unused {
			request.Others = append(request.Others, allocated.Address)
		}
	}
	l.entries = append(l.entries, request)
	if err := l.save(ctx); err != nil {
		return rest.NoRetry(err)
	}

	err = rest.RetryVoid(ctx, func() error {
		request.Task = ""
		err := space.Allocate(ctx, ip, func(taskID string) {
			request.Task = taskID
			// If this fails, the task can still be found by its time, and the note is saved again before Get returns.
			_ = l.save(ctx)
		})
		if err != nil && !errors.Is(err, rest.ErrBusy) {
			return rest.NoRetry(err)
		}
		return err
	})
	if err != nil && ctx.Err() == nil && !edge.MayHaveHappened(err) {
		l.drop(func(e *entry) bool { return e == request })
		return cmp.Or(l.save(ctx), err)
	}
	return err
}

// settle finds out what has become of each request in the ledger whose outcome is not known.
func (a Addresses) settle(ctx context.Context, l *ledger) error {
	for _, request := range slices.Clone(l.entries) {
		if request.ID != "" {
			continue
		}
		space, err := a.space(ctx, request.Space)
		if err != nil {
			return err
		}
		allocated, err := a.resultOf(ctx, space, request, l.purpose)
		if err != nil {
			return rest.Wrap(err, "find out whether an earlier request has allocated an address")
		}
		if allocated.ID == "" || l.has(allocated.ID) {
			l.drop(func(e *entry) bool { return e == request })
		} else {
			*request = entry{For: l.subject, Space: space.ID, ID: allocated.ID, Address: allocated.Address, Since: now()}
		}
	}
	return nil
}

// resultOf returns what a request has allocated, which is zero if it has allocated nothing.
func (a Addresses) resultOf(ctx context.Context, space *edge.IPSpace, request *entry, purpose owner.Purpose) (edge.Allocation, error) {
	if request.Task != "" {
		allocated, err := space.AllocatedBy(ctx, request.Task)
		switch {
		case err == nil:
			// The claim keeps another caller, whose reply was lost, from taking this allocation for its own.
			a.gateway.Claim(a.holder(purpose), []netip.Addr{allocated.Address})
			return allocated, nil
		case rest.IsTaskFailure(err) && !errors.Is(err, rest.ErrBusy):
			return edge.Allocation{}, nil
		case !rest.IsTaskFailure(err) && !rest.IsWithheld(err):
			return edge.Allocation{}, err
		}
		// VCD has forgotten the task, or the task found the space busy and the request may have been sent again.
	}

	// The wait lets the request's task end. It also lets another cluster with the same user mark what it has just allocated.
	klog.FromContext(ctx).Info("Waiting to see whether a request without a reply has allocated an address", "ipSpace", space.Name, "for", edge.SettleTime)
	if err := rest.Sleep(ctx, edge.SettleTime); err != nil {
		return edge.Allocation{}, err
	}
	listed, err := space.Allocations(ctx, readcache.Fresh)
	candidates := slices.DeleteFunc(slices.Clone(listed), func(c edge.Allocation) bool {
		return c.Usage != edge.Unused || slices.Contains(request.Others, c.Address) || (request.Address.IsValid() && c.Address != request.Address)
	})
	if err != nil || len(candidates) == 0 {
		return edge.Allocation{}, err
	}
	return a.provenByTask(ctx, space, request, purpose, candidates)
}

// provenByTask returns the candidate that a task of our own user has allocated at the time of the request. Any other is a stranger's.
func (a Addresses) provenByTask(ctx context.Context, space *edge.IPSpace, request *entry, purpose owner.Purpose, candidates []edge.Allocation) (edge.Allocation, error) {
	tasks, err := space.OwnTasks(ctx, request.Since, taskWindow)
	if err != nil && !rest.IsWithheld(err) {
		return edge.Allocation{}, err
	}
	for _, task := range tasks {
		allocated, err := space.AllocatedBy(ctx, task)
		if err != nil && !rest.IsTaskFailure(err) && !rest.IsWithheld(err) {
			return edge.Allocation{}, err
		}
		if !slices.ContainsFunc(candidates, func(c edge.Allocation) bool { return c.ID == allocated.ID }) {
			continue
		}
		if _, ok := a.gateway.Claim(a.holder(purpose), []netip.Addr{allocated.Address}); ok {
			return allocated, nil
		}
	}
	klog.FromContext(ctx).Info("A request to allocate an address got no reply. Nothing shows that one of the unused allocations is its result, so they are left alone",
		"ipSpace", space.Name, "requestedAt", request.Since, "unused", candidates)
	return edge.Allocation{}, nil
}
