package members

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/servicespec"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/leaving"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
)

// Borrow returns the members with which a Service's load balancer may be made or changed. None of them counts
// as being out of the load balancers until giveBack has been called, which the caller must do once it has finished.
func (l *Loop) Borrow(ctx context.Context, manager *loadbalancer.Manager, service *corev1.Service) (_ loadbalancer.Members, giveBack func(), _ error) {
	if !cache.WaitForCacheSync(ctx.Done(), l.synced...) {
		return loadbalancer.Members{}, nil, fmt.Errorf("wait for the Nodes and EndpointSlices to be read: %w", ctx.Err())
	}
	if err := l.planning.Acquire(ctx, 1); err != nil {
		return loadbalancer.Members{}, nil, err
	}
	_, planErr := l.makePlan(ctx, l.managedServices())
	l.planning.Release(1)
	// The planner takes over any retry, so a Node that could not be annotated holds the Service up only if no other is left.
	l.planSoon()
	l.mu.Lock()
	_, shared := l.applied[sharedKey]
	noNodes := len(l.plan.all) == 0
	l.mu.Unlock()
	if planErr != nil && noNodes {
		return loadbalancer.Members{}, nil, planErr
	}

	if servicespec.Local(service) {
		addresses, endLoan, err := l.borrowLocal(ctx, manager, service)
		return servicespec.Members(service, addresses), func() {
			endLoan()
			// The caller may have overwritten a change that the loop has made meanwhile.
			l.locals.Add(cache.MetaObjectToName(service))
		}, err
	}

	// The Manager prefers the nodes that it was last given to the caller's, so it must not be left with those of an earlier time.
	// If setting them fails, it has them all the same, and the caller may be about to mend the cause.
	if !shared {
		_ = l.setShared(ctx, manager)
	}
	return servicespec.Members(service, l.currentPlan().all), l.planSoon, nil
}

func (l *Loop) borrowLocal(ctx context.Context, manager *loadbalancer.Manager, service *corev1.Service) ([]netip.Addr, func(), error) {
	return l.lend(
		func(p *plan) []netip.Addr { return p.local[service.UID] },
		func() ([]netip.Addr, error) { return manager.Members(ctx, servicespec.Purpose(service)) },
	)
}

// lend returns the addresses that the plan has for some pools or, if it has none, those of their present ones that may stay.
// They count as being in use until endLoan is called.
func (l *Loop) lend(planned func(*plan) []netip.Addr, readPresent func() ([]netip.Addr, error)) (addresses []netip.Addr, endLoan func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(planned(l.plan)) == 0 {
		l.mu.Unlock()
		present, err := readPresent()
		l.mu.Lock()
		if err != nil {
			return nil, nil, fmt.Errorf("read the present members: %w", err)
		}
		addresses = sorted(l.plan.keep(present))
	}
	if latest := planned(l.plan); len(latest) > 0 {
		addresses = latest
	}
	for _, address := range addresses {
		l.loans[address]++
	}
	return addresses, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, address := range addresses {
			if l.loans[address]--; l.loans[address] == 0 {
				delete(l.loans, address)
			}
		}
		l.planSoon()
	}, nil
}

// noteApplied records what a write has left in the pools. After a failure, they may have the old addresses or the new ones.
func (l *Loop) noteApplied(key types.UID, addresses []netip.Addr, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		addresses = sorted(slices.Concat(l.applied[key], addresses))
	}
	l.applied[key] = addresses
}

func (l *Loop) reconcileShared(ctx context.Context, _ single) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	if l.currentPlan().idle {
		return 0, nil
	}

	manager, err := l.open(ctx)
	if err == nil {
		err = l.setShared(ctx, manager)
	}
	if err == nil {
		err = l.clearStrays(ctx, manager)
	}
	if err != nil {
		l.warnAll(err)
	}
	return retrySoon(ctx, err)
}

func (l *Loop) setShared(ctx context.Context, manager *loadbalancer.Manager) error {
	if err := l.sharing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.sharing.Release(1)
	addresses, endLoan, err := l.lend(
		func(p *plan) []netip.Addr { return p.all },
		func() ([]netip.Addr, error) { return manager.Targets(ctx, owner.UseService) },
	)
	if err != nil {
		return err
	}
	defer endLoan()
	if err := l.handOver(ctx, manager, addresses); err != nil {
		return err
	}
	l.mu.Lock()
	l.pass = &pass{manager: manager}
	l.mu.Unlock()

	err = manager.SetNodes(ctx, addresses)
	l.noteApplied(sharedKey, addresses, err)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.applied[sharedKey], l.pass = sorted(slices.Concat(l.applied[sharedKey], l.pass.later)), nil
	return err
}

// handOver comes before a change that replaces every shared node, as when a pool of one node rolls. A new member gets
// no traffic until its monitor has passed, so the old ones stay beside it for that long.
func (l *Loop) handOver(ctx context.Context, manager *loadbalancer.Manager, next []netip.Addr) error {
	l.mu.Lock()
	present := l.applied[sharedKey]
	l.mu.Unlock()
	if len(present) == 0 || len(next) == 0 || sets.New(present...).HasAny(next...) {
		return nil
	}
	both := sorted(slices.Concat(present, next))
	err := manager.SetNodes(ctx, both)
	if l.noteApplied(sharedKey, both, err); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(loadbalancer.FirstCheckDelay):
		return nil
	}
}

// clearStrays takes leaving nodes out of the pools that list their members, but that the plan has no entry for. Those are the
// pools of an orphan, or of a Service that has left the policy Local and is refused.
func (l *Loop) clearStrays(ctx context.Context, manager *loadbalancer.Manager) error {
	inUse, _ := l.inUse()
	current := l.currentPlan()
	stray := func(address netip.Addr) bool { return slices.Contains(current.leaving, address) && !inUse.Has(address) }
	if !slices.ContainsFunc(current.leaving, stray) {
		return nil
	}
	if targets, err := manager.Targets(ctx, owner.UseService); err != nil || !slices.ContainsFunc(targets, stray) {
		return err
	}

	all, err := manager.List(ctx)
	errs := []error{err}
	for _, lb := range all {
		if _, planned := current.local[types.UID(lb.Purpose.Key)]; planned || lb.Purpose.Use != owner.UseService {
			continue
		}
		members, err := manager.Members(ctx, lb.Purpose)
		if slices.ContainsFunc(members, stray) {
			err = manager.SetMembers(ctx, lb.Purpose, loadbalancer.Members{Addresses: slices.DeleteFunc(slices.Clone(members), stray)})
		}
		errs = append(errs, err)
	}
	l.planSoon()
	return errors.Join(errs...)
}

func (l *Loop) reconcileLocal(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	service, _ := l.services.Services(name.Namespace).Get(name.Name) // Absence is the only error.
	if service == nil || !servicespec.Wanted(service) || !servicespec.Local(service) {
		return 0, nil
	}
	err := l.setLocal(ctx, service)
	if err != nil {
		l.warn(service, err)
		l.warnLeavingNodes(err)
	}
	return retrySoon(ctx, err)
}

func (l *Loop) setLocal(ctx context.Context, service *corev1.Service) error {
	manager, err := l.open(ctx)
	if err != nil {
		return err
	}
	addresses, endLoan, err := l.borrowLocal(ctx, manager, service)
	if err != nil {
		return err
	}
	defer endLoan()
	// The policy may change while this call waits for its turn, and the call must not undo that.
	stillLocal := func() bool {
		latest, _ := l.services.Services(service.Namespace).Get(service.Name) // Absence is the only error.
		return latest == nil || latest.UID != service.UID || servicespec.Local(latest) || !servicespec.Wanted(latest)
	}
	err = manager.SetMembersIf(ctx, servicespec.Purpose(service), servicespec.Members(service, addresses), stillLocal)
	l.noteApplied(service.UID, addresses, err)
	return err
}

func (l *Loop) currentPlan() *plan {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.plan
}

// retrySoon keeps a failure from the queue's back-off. That grows to minutes, while a leaving node's VM waits for only so long.
func retrySoon(ctx context.Context, err error) (time.Duration, error) {
	if err == nil {
		return 0, nil
	}
	klog.FromContext(ctx).Error(err, "The members could not be changed, which will be tried again")
	return recheckPeriod, nil
}

// warnAll tells of a failure with the shared nodes. A Service that has no address yet hears of its own failures instead.
func (l *Loop) warnAll(err error) {
	for _, service := range l.managedServices() {
		if !servicespec.Local(service) && servicespec.Address(service).IsValid() {
			l.warn(service, err)
		}
	}
	l.warnLeavingNodes(err)
}

func (l *Loop) warnLeavingNodes(err error) {
	nodes, _ := l.annotator.cache.List(labels.Everything()) // A cache cannot fail.
	for _, node := range nodes {
		if leaving.Is(node) && leaving.LoadBalanced(node) {
			l.warn(node, err)
		}
	}
}

// warn gives one Event in half an hour. VCD's errors differ each time, since they hold the ID of the request.
func (l *Loop) warn(object events.Object, err error) {
	l.warnings.FirstEvent(object, string(object.GetUID()), corev1.EventTypeWarning, "MembersNotUpdated",
		fmt.Sprintf("The nodes to which the load balancers lead could not be brought up to date, which is tried again and again: %v", err))
}
