package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/firewall"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
)

// balancerLife takes one load balancer through the calls that the cloud controller would make.
// Its members are addresses that no machine has, so it exposes nothing.
type balancerLife struct {
	*site
	manager *loadbalancer.Manager
	wanted  loadbalancer.Spec
	address netip.Addr
}

func (s *site) tryLoadBalancer(ctx context.Context) {
	// The firewall's list is never replaced, since that can lose a rule that somebody adds in the same moment.
	settings := loadbalancer.Settings{InternalRange: s.internal}
	l := &balancerLife{site: s, manager: loadbalancer.New(s.gateway, s.siteOwner(), settings), wanted: loadbalancer.Spec{
		Purpose: owner.Purpose{Use: owner.UseService, Key: "web", Name: s.id},
		Ports:   []loadbalancer.Port{{Name: "http", Protocol: loadbalancer.TCP, Port: 80, MemberPort: 30080}},
		Members: loadbalancer.Members{Addresses: []netip.Addr{s.loose}, AllNodes: true},
		Note:    &note{},
	}}
	if !s.check(ctx, "Make a load balancer with an external address", whole(l.create)) {
		return
	}
	s.check(ctx, "Ensure it again, and change nothing", whole(l.repeat))
	s.check(ctx, "Change its nodes", whole(l.changeNodes))
	s.check(ctx, "Keep it to a source range, by NAT and firewall rules", whole(l.restrict))
	s.check(ctx, "Delete it, and prove that it is gone", whole(l.delete))
}

// skipIfLacking passes over what only the provider or an administrator can mend.
func skipIfLacking(err error) error {
	// ReasonUnsupported is not among them, since it also stands for any refusal of a virtual service.
	lacks := []loadbalancer.Reason{loadbalancer.ReasonEngineGroupFull, loadbalancer.ReasonNoAddress, loadbalancer.ReasonMissingRight}
	if problem, ok := errors.AsType[*loadbalancer.Problem](err); ok && slices.Contains(lacks, problem.Reason) {
		return skip("%v", problem)
	}
	return err
}

func (l *balancerLife) create(ctx context.Context) error {
	if _, err := l.needLoadBalancing(ctx, 1); err != nil {
		return err
	}
	// Nothing is made unless all can be read that its removal reads.
	if _, err := l.manager.Get(ctx, l.wanted); err != nil {
		return skipIfLacking(err)
	}
	l.onCleanUp(l.onGateway("the virtual services, pools, rules, port profiles, IP sets and allocated addresses"), l.delete)
	made, err := l.manager.Ensure(ctx, l.wanted)
	if err != nil {
		// What a refused attempt has made may hold the only free address. If this fails, the clean-up says so.
		_ = l.delete(ctx)
		return skipIfLacking(err)
	}
	for _, warning := range made.Warnings {
		fmt.Fprintln(l.out, "Warning:", warning.Message)
	}
	l.address = made.Address
	return nil
}

func (l *balancerLife) repeat(ctx context.Context) error {
	again, err := l.manager.Ensure(ctx, l.wanted)
	if err == nil && (again.Changes > 0 || again.Address != l.address) {
		return fmt.Errorf("the second call made %d changes, and gave the address %s after %s", again.Changes, again.Address, l.address)
	}
	return err
}

func (l *balancerLife) changeNodes(ctx context.Context) error {
	nodes := []netip.Addr{l.loose.Next(), l.loose.Next().Next()}
	l.wanted.Members.Addresses = nodes
	if err := l.manager.SetNodes(ctx, nodes); err != nil {
		return err
	}
	members, err := l.manager.Members(ctx, l.wanted.Purpose)
	if err == nil && !slices.Equal(slices.SortedFunc(slices.Values(members), netip.Addr.Compare), nodes) {
		return fmt.Errorf("the pool leads to %v instead of %v", members, nodes)
	}
	return err
}

func (l *balancerLife) restrict(ctx context.Context) error {
	rules, err := l.gateway.Firewall(ctx, readcache.Fresh)
	if err != nil {
		return skipIfForbidden(err, "see the gateway's firewall")
	}
	if !rules.SingleRules {
		return skip("this VCD adds a firewall rule only by replacing the gateway's whole list, which this test never does")
	}
	l.wanted.SourceRanges = []netip.Prefix{l.subnet}
	made, err := l.manager.Ensure(ctx, l.wanted)
	if err != nil {
		return skipIfForbidden(skipIfLacking(err), "add the rules")
	}
	for source, want := range map[netip.Prefix]firewall.Outcome{l.subnet: firewall.Allowed, firewall.Host(l.loose): firewall.Blocked} {
		got, err := firewall.New(l.gateway, l.siteOwner(), firewall.Options{}).Check(ctx, firewall.Traffic{
			Direction: firewall.In, Sources: []netip.Prefix{source}, Destinations: []netip.Prefix{firewall.Host(made.Address)}, Ports: []firewall.Port{{Protocol: "TCP", Number: 80}},
		})
		switch {
		case err != nil:
			return err
		case got.Outcome != want && want == firewall.Blocked:
			return fmt.Errorf("by the gateway's rules, traffic from %s, which is outside the range, is %s", source, got.Outcome)
		case got.Outcome != want:
			fmt.Fprintf(l.out, "Warning: traffic from the range is %s by %s\n", got.Outcome, got.Rule)
		}
	}
	return nil
}

func (l *balancerLife) delete(ctx context.Context) error {
	if err := l.manager.Delete(ctx, l.wanted); err != nil {
		return err
	}
	left, err := l.manager.Get(ctx, l.wanted)
	if err == nil && left != nil {
		return fmt.Errorf("these parts of the load balancer are still there: %v", left.Objects)
	}
	return err
}
