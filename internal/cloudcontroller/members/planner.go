package members

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/servicespec"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/leaving"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// leftoverPeriod is how often VCD is asked whether load balancers that have no Service are still there.
const leftoverPeriod = 5 * time.Minute

func (l *Loop) reconcilePlan(ctx context.Context, _ single) (time.Duration, error) {
	if err := l.planning.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer l.planning.Release(1)

	services := l.managedServices()
	if len(services) == 0 {
		return l.planWithoutServices(ctx)
	}
	again, planErr := l.makePlan(ctx, services)
	recheck, releaseErr := l.release(ctx)
	return sooner(again, recheck), errors.Join(planErr, releaseErr)
}

// planWithoutServices frees all Nodes once the last load balancer has gone. Until then, orphans are kept right too.
func (l *Loop) planWithoutServices(ctx context.Context) (again time.Duration, err error) {
	var targets []netip.Addr
	if slices.ContainsFunc(l.annotator.nodes(), leaving.LoadBalanced) {
		if targets, err = l.targets(ctx); err != nil {
			return 0, err
		}
	}
	if len(targets) == 0 {
		l.publish(&plan{idle: true}, nil)
		return l.release(ctx)
	}
	again, planErr := l.makePlan(ctx, nil)
	recheck, releaseErr := l.release(ctx)
	return sooner(sooner(again, recheck), leftoverPeriod), errors.Join(planErr, releaseErr)
}

func (l *Loop) managedServices() []*corev1.Service {
	services, _ := l.services.List(labels.Everything()) // A cache cannot fail.
	return slices.DeleteFunc(services, func(s *corev1.Service) bool { return !servicespec.Managed(s) })
}

// makePlan annotates the nodes that are to join, and publishes a plan. A Node that cannot be annotated is left out of it.
func (l *Loop) makePlan(ctx context.Context, services []*corev1.Service) (again time.Duration, _ error) {
	nodes := l.annotator.nodes()
	wanted, again := choose(nodes, time.Now())
	next := &plan{local: map[types.UID][]netip.Addr{}}
	chosen, draining := map[string]netip.Addr{}, map[string]netip.Addr{}
	var firstErr error
	for _, node := range wanted {
		address, annotated := addressOf(node), annotatedAddresses(node)
		if !slices.Contains(annotated, address) {
			done, err := l.annotator.set(ctx, node, append(annotated, address))
			if !done {
				again, firstErr = sooner(again, mergeDelay), cmp.Or(firstErr, err)
				continue
			}
		}
		chosen[node.Name], next.all = address, append(next.all, address)
	}
	for _, node := range nodes {
		address := addressOf(node)
		if !leaving.Is(node) || !address.IsValid() {
			continue
		}
		next.leaving = append(next.leaving, address)
		// The label is how the machine controller says that the drain is over.
		if !leaving.Excluded(node) && slices.Contains(annotatedAddresses(node), address) {
			draining[node.Name] = address
		}
	}
	next.all, next.leaving = sorted(next.all), sorted(next.leaving)

	locals := slices.DeleteFunc(services, func(s *corev1.Service) bool { return !servicespec.Wanted(s) || !servicespec.Local(s) })
	for _, service := range locals {
		ofService := labels.SelectorFromValidatedSet(labels.Set{discoveryv1.LabelServiceName: service.Name})
		endpointSlices, _ := l.slices.EndpointSlices(service.Namespace).List(ofService) // A cache cannot fail.
		next.local[service.UID] = chooseLocal(endpointSlices, chosen, draining)
	}
	l.publish(next, locals)
	return again, firstErr
}

// release takes out of the Nodes' annotations the addresses to which nothing leads any more.
//
// It runs in the turn for planning. So an address that is not in use when VCD is read cannot come into use before its annotation has gone.
func (l *Loop) release(ctx context.Context) (again time.Duration, err error) {
	inUse, all := l.inUse()
	var members, outgoing int
	var candidates []*corev1.Node
	for _, node := range l.annotator.nodes() {
		if !leaving.LoadBalanced(node) {
			continue
		}
		if all.Has(addressOf(node)) {
			members++
		} else {
			outgoing++
		}
		if annotated := annotatedAddresses(node); len(annotated) == 0 || !inUse.HasAll(annotated...) {
			candidates = append(candidates, node)
		}
	}
	l.counts.WithLabelValues("member").Set(float64(members))
	l.counts.WithLabelValues("leaving").Set(float64(outgoing))
	if len(candidates) == 0 {
		return 0, nil
	}

	targets, err := l.targets(ctx)
	if err != nil {
		for _, node := range candidates {
			l.warn(node, err)
		}
		return 0, err
	}
	var errs []error
	for _, node := range candidates {
		left := slices.DeleteFunc(annotatedAddresses(node), func(a netip.Addr) bool { return !inUse.Has(a) && !slices.Contains(targets, a) })
		if !inUse.HasAll(left...) {
			// Something leads there that the plan has no entry for, or that has been changed by hand.
			l.shared.AddAfter(single{}, recheckPeriod)
		}
		if encode(left) == node.Annotations[api.AnnotationLoadBalanced] {
			continue
		}
		done, err := l.annotator.set(ctx, node, left)
		if !done {
			again, errs = mergeDelay, append(errs, err)
		}
	}
	return again, errors.Join(errs...)
}

// inUse returns the addresses that a pool has or may soon get, as far as this process knows, and among them the plan's shared ones.
func (l *Loop) inUse() (inUse, all sets.Set[netip.Addr]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	inUse = sets.KeySet(l.loans).Insert(l.plan.all...)
	if l.pass != nil {
		inUse.Insert(l.pass.later...)
	}
	for _, lists := range []map[types.UID][]netip.Addr{l.plan.local, l.applied} {
		for _, addresses := range lists {
			inUse.Insert(addresses...)
		}
	}
	return inUse, sets.New(l.plan.all...)
}

func (l *Loop) targets(ctx context.Context) ([]netip.Addr, error) {
	manager, err := l.open(ctx)
	if err != nil {
		return nil, err
	}
	targets, err := manager.Targets(ctx, owner.UseService)
	if err != nil {
		return nil, fmt.Errorf("read the members of the load balancers: %w", err)
	}
	return targets, nil
}

// sooner returns the shorter of two delays, of which zero means never.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
