package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// refusalAge is how long pools list their members after VCD has refused the node set, before it is tried again.
const refusalAge = 30 * time.Minute

// FirstCheckDelay is the time that a pool's monitor is given to find a new member up. It checks a member as soon as that is added.
const FirstCheckDelay = 5 * time.Second

var nodeSetPurpose = owner.Purpose{Use: owner.UseNodes}

func sorted(addresses []netip.Addr) []netip.Addr {
	all := append([]netip.Addr{}, addresses...)
	slices.SortFunc(all, netip.Addr.Compare)
	return slices.Compact(all)
}

// noteMembers remembers whether SetNodes must look after the load balancer.
func (m *Manager) noteMembers(purpose owner.Purpose, members Members) {
	m.remember(func() {
		if members.AllNodes {
			m.ofAllNodes[subjectOf(purpose)] = members
		} else {
			delete(m.ofAllNodes, subjectOf(purpose))
		}
	})
}

// addressesOf returns the members as they are now.
func (m *Manager) addressesOf(members Members) (addresses []netip.Addr) {
	m.remember(func() { addresses = m.nodes })
	if !members.AllNodes || addresses == nil {
		return sorted(members.Addresses)
	}
	return addresses
}

// chooseMembers decides whether the pools name the node set or list their members. The node set stays until done is called.
func (r *run) chooseMembers(ctx context.Context, p *plan) (done func(), err error) {
	done = func() {}
	if r.spec.Members.AllNodes {
		r.remember(func() { r.nodeSetUsers++ })
		done = func() { r.remember(func() { r.nodeSetUsers-- }) }
		if p.nodeSet, err = r.syncNodeSet(ctx, r.spec.Members, true, r.maxAge); err != nil {
			done()
			return nil, err
		}
	}
	p.members = r.addressesOf(r.spec.Members)
	if p.nodeSet == nil && len(p.members) > edge.MaxMembers {
		p.warnings = append(p.warnings, *problemf(ReasonTooManyMembers, "a pool lists at most %d members, so %d of the %d get no traffic from the load balancer",
			edge.MaxMembers, len(p.members)-edge.MaxMembers, len(p.members)))
	}
	return done, nil
}

// SetMembers changes only the members of a load balancer's pools. It does nothing if there are no pools.
func (m *Manager) SetMembers(ctx context.Context, purpose owner.Purpose, members Members) error {
	return m.SetMembersIf(ctx, purpose, members, func() bool { return true })
}

// SetMembersIf is SetMembers that asks, once it has its turn, whether the members are still wanted.
func (m *Manager) SetMembersIf(ctx context.Context, purpose owner.Purpose, members Members, stillWanted func() bool) error {
	if err := validateMembers(members.Addresses); err != nil {
		return err
	}
	r, end, err := m.start(ctx, Spec{Purpose: purpose, Members: members})
	if err != nil {
		return err
	}
	defer end()
	if !stillWanted() {
		return nil
	}
	m.noteMembers(purpose, members)
	return r.attempts(ctx, func() error { return r.setMembers(ctx) })
}

func (r *run) setMembers(ctx context.Context) error {
	summaries, err := r.poolsOf(ctx, r.maxAge, r.spec.Purpose.Same)
	if err != nil || len(summaries) == 0 {
		return err
	}
	p := &plan{}
	done, err := r.chooseMembers(ctx, p)
	if err != nil {
		return err
	}
	defer done()

	pools := make([]edge.Pool, len(summaries))
	for i, summary := range summaries {
		if pools[i], err = r.readPool(ctx, summary, r.maxAge); err != nil {
			return err
		}
	}
	if err := r.handOver(ctx, pools, p.members); err != nil {
		return err
	}

	leftNodeSet := false
	for _, pool := range pools {
		// The members are looked up when the change has its turn, so that it takes along all that has happened while it waited.
		shape := func(pool *edge.Pool) { shapeMembers(pool, p.nodeSet, r.addressesOf(r.spec.Members)) }
		wanted := pool
		if shape(&wanted); reflect.DeepEqual(wanted, pool) {
			continue
		}
		if err := r.updatePool(ctx, r.gatewayFor(pool, p.members), pool.ID, shape); err != nil {
			return needs(rightLoadBalancer, err)
		}
		if err := r.gateway.AwaitPool(ctx, pool.ID); err != nil {
			return err
		}
		leftNodeSet = leftNodeSet || pool.MemberGroup != nil && p.nodeSet == nil
	}
	if leftNodeSet {
		return r.RemoveUnusedNodeSet(ctx)
	}
	return nil
}

// handOver comes before a change that replaces every member of a pool, as when its only pod or Machine rolls. A new member
// gets no traffic until its monitor has passed, so the old ones stay beside it for that long. The caller of SetNodes does this for all nodes.
func (r *run) handOver(ctx context.Context, pools []edge.Pool, next []netip.Addr) error {
	if r.spec.Members.AllNodes || len(next) == 0 {
		return nil
	}
	joined := false
	for _, pool := range pools {
		var present []netip.Addr
		for _, member := range pool.Members {
			present = append(present, addressOf(member.Address))
		}
		stays := func(address netip.Addr) bool { return slices.Contains(next, address) }
		if pool.MemberGroup != nil || len(present) == 0 || slices.ContainsFunc(present, stays) {
			continue
		}
		both := slices.DeleteFunc(slices.Concat(present, next), func(a netip.Addr) bool { return !a.IsValid() })
		if err := r.updatePool(ctx, r.gateway.Urgent(), pool.ID, func(pool *edge.Pool) { shapeMembers(pool, nil, both) }); err != nil {
			return needs(rightLoadBalancer, err)
		}
		if err := r.gateway.AwaitPool(ctx, pool.ID); err != nil {
			return err
		}
		joined = true
	}
	if !joined {
		return nil
	}
	return rest.Sleep(ctx, FirstCheckDelay)
}

// gatewayFor lets a change go ahead in the queue if it takes a member out of the pool, since a machine waits for that.
func (m *Manager) gatewayFor(pool edge.Pool, members []netip.Addr) *edge.Gateway {
	if slices.ContainsFunc(pool.Members, func(member edge.Member) bool { return !slices.Contains(members, addressOf(member.Address)) }) {
		return m.gateway.Urgent()
	}
	return m.gateway
}

// poolsOf lists the cluster's pools whose purposes match.
func (m *Manager) poolsOf(ctx context.Context, maxAge time.Duration, matches func(owner.Purpose) bool) ([]edge.PoolSummary, error) {
	all, err := m.listPools(ctx, maxAge)
	return slices.DeleteFunc(slices.Clone(all), func(pool edge.PoolSummary) bool {
		purpose, ours := m.owner.PurposeOf(pool.Description)
		return !ours || !matches(purpose)
	}), err
}

// SetNodes says which nodes take traffic. It changes the node set, and the pools that list all nodes because they cannot name it.
// It knows the latter only once Ensure or SetMembers has been called for them, so ask Targets whether a node is out of all.
func (m *Manager) SetNodes(ctx context.Context, addresses []netip.Addr) error {
	if err := validateMembers(addresses); err != nil {
		return err
	}
	m.remember(func() { m.nodes = sorted(addresses) })

	r := &run{Manager: m, maxAge: listAge}
	var behind []subject
	err := r.attempts(ctx, func() (err error) {
		if _, err = m.syncNodeSet(ctx, Members{AllNodes: true}, false, r.maxAge); err == nil {
			behind, err = r.beyondNodeSet(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	errs := make([]error, len(behind))
	var all sync.WaitGroup
	for i, s := range behind {
		all.Go(func() { errs[i] = m.followNodes(ctx, s) })
	}
	all.Wait()
	return errors.Join(errs...)
}

// UpdateNodes gives later addresses to a call of SetNodes that is under way, for the changes that have not had their turn yet.
// It takes another call of SetNodes for them to reach all pools.
func (m *Manager) UpdateNodes(addresses []netip.Addr) {
	m.remember(func() { m.nodes = sorted(addresses) })
}

// beyondNodeSet returns the load balancers of all nodes that a change of the node set does not reach.
func (r *run) beyondNodeSet(ctx context.Context) (behind []subject, _ error) {
	usable, err := r.mayUseNodeSet(ctx)
	if err != nil {
		return nil, err
	}
	pools, err := r.poolsOf(ctx, r.maxAge, isLoadBalancer)
	r.remember(func() {
		listing := map[subject]bool{}
		for _, pool := range pools {
			purpose, _ := owner.ParsePurpose(pool.Description)
			s := subjectOf(purpose)
			if _, known := r.ofAllNodes[s]; pool.MemberGroupType == "" {
				listing[s] = true
			} else if !known && !usable {
				r.ofAllNodes[s] = Members{AllNodes: true}
			}
		}
		// Without a node set, even a load balancer that has no pool yet may be about to make one with the former nodes.
		for s := range r.ofAllNodes {
			if listing[s] || !usable {
				behind = append(behind, s)
			}
		}
	})
	return behind, err
}

func (m *Manager) followNodes(ctx context.Context, s subject) error {
	r, end, err := m.start(ctx, Spec{Purpose: s.purpose()})
	if err != nil {
		return err
	}
	defer end()
	// It may have been deleted, or given other members, while this call waited.
	if m.remember(func() { r.spec.Members = m.ofAllNodes[s] }); !r.spec.Members.AllNodes {
		return nil
	}
	return r.attempts(ctx, func() error { return r.setMembers(ctx) })
}

func (m *Manager) mayUseNodeSet(ctx context.Context) (bool, error) {
	var refused time.Time
	if m.remember(func() { refused = m.nodeSetRefused }); time.Since(refused) < refusalAge {
		return false, nil
	}
	return m.gateway.HasMemberGroups(ctx)
}

// syncNodeSet gives the node set the nodes' addresses. It returns nil if this VCD or this user can have none, or if there is none and create is false.
func (m *Manager) syncNodeSet(ctx context.Context, members Members, create bool, maxAge time.Duration) (ref *edge.Ref, _ error) {
	unlock, err := m.lock(ctx, nodeSetPurpose)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if usable, err := m.mayUseNodeSet(ctx); err != nil || !usable {
		return nil, err
	}
	err = insist(func() (err error) {
		ref, err = m.writeNodeSet(ctx, members, create, maxAge)
		maxAge = readcache.Fresh
		return err
	})
	if errors.Is(err, rest.ErrForbidden) {
		m.remember(func() { m.nodeSetRefused = time.Now() })
		return nil, nil
	}
	return ref, err
}

// writeNodeSet goes ahead in the queue. It is one change for all load balancers, and a leaving node waits for it.
func (m *Manager) writeNodeSet(ctx context.Context, members Members, create bool, maxAge time.Duration) (*edge.Ref, error) {
	mark := m.owner.Mark(nodeSetPurpose)
	shape := func(set *edge.IPSet) {
		set.Description = markOf(mark, set.Description, set.Status, m.owner)
		if wanted := m.addressesOf(members); !slices.Equal(addressesIn(*set), wanted) {
			set.Addresses = nil
			for _, address := range wanted {
				set.Addresses = append(set.Addresses, address.String())
			}
		}
	}
	sets, err := m.nodeSets(ctx, maxAge)
	if err != nil || len(sets) == 0 && !create {
		return nil, err
	}
	if len(sets) == 0 {
		set := edge.IPSet{Meta: edge.Meta{Name: fmt.Sprintf("%.*s-nodes-%s", maxNameStart, m.owner.Cluster, m.owner.Suffix(string(owner.UseNodes)))}}
		shape(&set)
		if set, err = m.gateway.Urgent().CreateIPSet(ctx, set); err != nil {
			return nil, err
		}
		sets = append(sets, set)
	}

	// There is a second set only after a crash, but pools may name either.
	for _, listed := range sets {
		set, err := m.gateway.IPSet(ctx, listed.ID, maxAge)
		if err != nil {
			return nil, err
		}
		wanted := set
		if shape(&wanted); !reflect.DeepEqual(wanted, set) {
			err = m.gateway.Urgent().UpdateIPSet(ctx, set.ID, shape)
		} else if set.Status == edge.Realized {
			continue
		}
		if err == nil {
			err = m.gateway.AwaitIPSet(ctx, set.ID)
		}
		if err != nil {
			return nil, err
		}
	}
	return new(sets[0].Ref()), nil
}

func addressesIn(set edge.IPSet) []netip.Addr {
	var addresses []netip.Addr
	for _, text := range set.Addresses {
		addresses = append(addresses, addressOf(text))
	}
	return sorted(addresses)
}

func (m *Manager) nodeSets(ctx context.Context, maxAge time.Duration) ([]edge.IPSet, error) {
	all, err := m.gateway.IPSets(ctx, maxAge)
	return slices.DeleteFunc(slices.Clone(all), func(set edge.IPSet) bool {
		purpose, ours := m.owner.PurposeOf(set.Description)
		return !ours || purpose.Use != owner.UseNodes
	}), err
}

// RemoveUnusedNodeSet deletes the node set unless a pool names it, or is about to. Delete calls it too.
func (m *Manager) RemoveUnusedNodeSet(ctx context.Context) error {
	unlock, err := m.lock(ctx, nodeSetPurpose)
	if err != nil {
		return err
	}
	defer unlock()
	var users int
	var refused time.Time
	if m.remember(func() { users, refused = m.nodeSetUsers, m.nodeSetRefused }); users > 0 && time.Since(refused) >= refusalAge {
		return nil
	}
	pools, err := m.poolsOf(ctx, listAge, isLoadBalancer)
	if err != nil || slices.ContainsFunc(pools, func(pool edge.PoolSummary) bool { return pool.MemberGroupType != "" }) {
		return err
	}

	err = insist(func() error {
		sets, err := m.nodeSets(ctx, listAge)
		for _, set := range sets {
			err = errors.Join(err, m.gateway.DeleteIPSet(ctx, set.ID))
		}
		return err
	})
	if errors.Is(err, rest.ErrForbidden) {
		return nil // A user without the rights has made no set, or has lost them since. A later call removes it once they are back.
	}
	return err
}

// Members returns the addresses to which any pool of the load balancer leads.
func (m *Manager) Members(ctx context.Context, purpose owner.Purpose) ([]netip.Addr, error) {
	return m.targets(ctx, purpose.Same)
}

// Targets returns the addresses to which any pool of the use leads, whether it lists them or names the node set.
func (m *Manager) Targets(ctx context.Context, use owner.Use) ([]netip.Addr, error) {
	return m.targets(ctx, func(p owner.Purpose) bool { return p.Use == use })
}

func (m *Manager) targets(ctx context.Context, matches func(owner.Purpose) bool) ([]netip.Addr, error) {
	summaries, err := m.poolsOf(ctx, listAge, matches)
	if err != nil {
		return nil, err
	}
	var all []netip.Addr
	for _, summary := range summaries {
		pool, err := m.readPool(ctx, summary, listAge)
		if err != nil {
			return nil, err
		}
		if pool.MemberGroup != nil {
			set, err := m.gateway.IPSet(ctx, pool.MemberGroup.ID, listAge)
			if err != nil {
				return nil, err
			}
			all = append(all, addressesIn(set)...)
		}
		for _, member := range pool.Members {
			all = append(all, addressOf(member.Address))
		}
	}
	return slices.DeleteFunc(sorted(all), func(a netip.Addr) bool { return !a.IsValid() }), nil
}
