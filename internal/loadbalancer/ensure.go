package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// maxAttempts is how often a call starts over after a refusal. One attempt can show that
// addresses cannot be shared, and two more that an object cannot be realized, so it takes four.
const maxAttempts = 4

// run is one call for one load balancer, with what its attempts have learnt.
type run struct {
	*Manager
	spec Spec
	// maxAge is how old the lists may be that the attempt reads.
	maxAge time.Duration

	// address is the one that an earlier attempt has settled on, and picked says that nobody has been told of it yet.
	address netip.Addr
	picked  bool
	// cannotShare is true once VCD has refused a virtual service on the address of another.
	cannotShare bool
	// rangesInDoubt is true once the call has changed who is let in, while NSX fails to realize the firewall.
	rangesInDoubt bool
	// resent holds the IDs of the objects that were sent again because NSX had failed to realize them.
	resent map[string]bool
	// holders are the names under which the call has claimed internal addresses.
	holders []string

	changes   int
	takenOver bool
}

// start takes the load balancer's lock. The caller must call end.
func (m *Manager) start(ctx context.Context, spec Spec) (r *run, end func(), _ error) {
	if !isLoadBalancer(spec.Purpose) || spec.Purpose.Key == "" || spec.Purpose.Part != "" {
		return nil, nil, problemf(ReasonInvalid, "%+v is not the purpose of a load balancer", spec.Purpose)
	}
	unlock, err := m.lock(ctx, spec.Purpose)
	if err != nil {
		return nil, nil, err
	}
	r = &run{Manager: m, spec: spec, maxAge: listAge, resent: map[string]bool{}}
	return r, func() {
		for _, holder := range r.holders {
			m.gateway.Unclaim(holder)
		}
		unlock()
	}, nil
}

// Ensure brings a load balancer to the Spec with the fewest changes, and returns once NSX has realized it. It carries on from
// any state that an earlier call, a person or the Predecessor has left. If all is as wanted, it changes nothing.
//
// If the Spec is internal or has source ranges, and Ensure fails, whatever would let others in is shut, as by Close.
func (m *Manager) Ensure(ctx context.Context, spec Spec) (*LoadBalancer, error) {
	r, end, err := m.start(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer end()
	m.noteMembers(spec.Purpose, spec.Members)

	var result *LoadBalancer
	err = r.attempts(ctx, func() (err error) {
		result, err = r.ensure(ctx)
		return err
	})
	internal := m.settings.IsInternal(spec)
	if err == nil || !internal && !spec.restricted() || ctx.Err() != nil {
		return result, err
	}
	switch shut, closeErr := r.close(ctx); {
	case closeErr != nil:
		err = fmt.Errorf("%w; it may be open to other sources, since shutting it has failed too: %s", err, closeErr.Error())
	case shut && internal:
		err = fmt.Errorf("%w; it is to be internal, so it is shut meanwhile", err)
	}
	return nil, err
}

// ensure is one attempt.
func (r *run) ensure(ctx context.Context) (*LoadBalancer, error) {
	// First comes all that can be known without a change, so that a load balancer which cannot be had leaves nothing behind.
	if err := validate(r.spec); err != nil {
		return nil, err
	}
	features, err := r.checkEnabled(ctx)
	if err != nil {
		return nil, err
	}
	seen, err := r.observe(ctx)
	if err != nil {
		return nil, err
	}
	if seen.doubt != nil {
		return nil, seen.doubt
	}
	p := newPlan(r.spec, r.owner, seen.ports, r.resent)
	if err := r.findCertificates(ctx, p); err != nil {
		return nil, err
	}
	if err := r.findEngineGroup(ctx, p); err != nil {
		return nil, err
	}

	if err := r.chooseAddresses(ctx, p, seen); err != nil {
		return nil, err
	}
	// The rules that keep other sources out stand before anything is reachable.
	if err := r.restrict(ctx, p, seen); err != nil {
		return nil, err
	}
	done, err := r.chooseMembers(ctx, p)
	if err != nil {
		return nil, err
	}
	defer done()

	if err := r.markDependents(ctx, p.surplus); err != nil {
		return nil, err
	}
	if err := r.handOver(ctx, p.keptPools(), p.members); err != nil {
		return nil, err
	}
	for _, c := range p.changes() {
		if err := r.apply(ctx, p, c); err != nil {
			return nil, r.explain(err, p, c, features)
		}
	}
	if err := r.awaitRealized(ctx, p); err != nil {
		return nil, err
	}
	if err := r.confirmAddress(ctx, p); err != nil {
		return nil, err
	}

	// What the load balancer had before is given up only now that nothing uses it.
	warnings, err := r.admit(ctx, p)
	if err != nil {
		return nil, err
	}
	if err := r.releaseAddresses(ctx, p.address); err != nil {
		return nil, err
	}
	if p.nodeSet == nil && slices.ContainsFunc(seen.ports, portObjects.namesNodeSet) {
		if err := r.RemoveUnusedNodeSet(ctx); err != nil {
			return nil, err
		}
	}

	result, err := r.describe(ctx)
	if err != nil {
		return nil, err
	}
	result.Address, result.Changes, result.TakenOver = p.address, r.changes, r.takenOver
	result.Warnings = append(warnings, p.warnings...)
	return result, nil
}

// errStartOver asks for another attempt although VCD has refused nothing.
var errStartOver = errors.New("the next attempt takes another way")

// attempts starts over with fresh lists when VCD refuses something or a task fails. Others change the gateway too,
// so the cause may be gone, or the new lists may show it. Package edge has already retried whatever was busy or unavailable.
func (r *run) attempts(ctx context.Context, attempt func() error) error {
	for n := 1; ; n++ {
		err := attempt()
		mayPass := rest.IsTaskFailure(err) || errors.Is(err, edge.ErrRealizationFailed) || errors.Is(err, errStartOver)
		refusedFirst := n == 1 && rest.IsWithheld(err)
		if !mayPass && !refusedFirst || n == maxAttempts {
			return err
		}
		klog.FromContext(ctx).V(2).Info("Starting over with a load balancer", "loadBalancer", r.spec.Purpose.Name, "reason", err)
		if interrupted := rest.Sleep(ctx, time.Duration(n)*time.Second); interrupted != nil {
			return err
		}
		r.maxAge = readcache.Fresh
	}
}
