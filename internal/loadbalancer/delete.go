package loadbalancer

import (
	"context"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
)

// Delete removes all parts of a load balancer, and releases its addresses. It passes when there are none.
//
// Of the Spec it needs only the Purpose. With the Note it also finds an allocation that has no mark. With the
// Predecessor and the Ports it also removes what VMware's controller has made, under the same proof as Ensure.
func (m *Manager) Delete(ctx context.Context, spec Spec) error {
	r, end, err := m.start(ctx, spec)
	if err != nil {
		return err
	}
	defer end()
	// The caller will forget the load balancer, so an old list must not be what says that nothing is left.
	r.maxAge = readcache.Fresh
	if err := r.attempts(ctx, func() error { return r.remove(ctx) }); err != nil {
		return err
	}
	m.noteMembers(spec.Purpose, Members{})
	return nil
}

func (r *run) remove(ctx context.Context) error {
	seen, err := r.observe(ctx)
	if err != nil {
		return err
	}
	if err := r.adoptAllocations(ctx, seen); err != nil {
		return err
	}
	if err := r.markDependents(ctx, seen.ports); err != nil {
		return err
	}
	if err := r.deleteAll(ctx, seen.ports); err != nil {
		return err
	}
	// The rules go once they protect nothing, and before their address can be somebody else's.
	if err := r.removeFirewallRules(ctx); err != nil {
		return err
	}
	if err := r.releaseAddresses(ctx); err != nil {
		return err
	}
	return r.RemoveUnusedNodeSet(ctx)
}

func (r *run) deleteAll(ctx context.Context, all []portObjects) error {
	for _, c := range deletions(all) {
		if err := r.apply(ctx, nil, c); err != nil {
			return r.explain(err, nil, c, "")
		}
	}
	return nil
}
