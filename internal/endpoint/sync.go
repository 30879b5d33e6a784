package endpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/absence"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// syncer is one call of Sync.
type syncer struct {
	*Manager
	Request
	self     identity.Identity
	machines []*v1alpha1.Machine
	parties  []*party
	// entry is what the ledgers should say of the endpoint.
	entry    record.Endpoint
	listings map[listingKey]map[string]netip.Addr
	result   Result
}

// Sync brings one endpoint to the state that its classes ask for, or removes it if its ledgers are all that is left of them.
func (m *Manager) Sync(ctx context.Context, request Request) (Result, error) {
	s := &syncer{Manager: m, Request: request, machines: m.Opener.Cluster.CachedMachines(), listings: map[listingKey]map[string]netip.Addr{}}
	s.parties = partiesTo(s.Name, s.Classes, s.machines)
	s.result.Refusals = map[string]error{}
	err := s.run(ctx)
	return s.result, err
}

func (s *syncer) run(ctx context.Context) (err error) {
	if s.self, err = s.identify(ctx, s.Classes); err != nil {
		return err
	}
	if err := s.dropCopiedEntries(ctx); err != nil {
		return err
	}
	for _, p := range s.parties {
		if p.loginErr = s.Frozen(p.name()); p.loginErr == nil {
			p.login, p.loginErr = s.open(p.object, s.SecretOf(p.object), s.self)
		}
		// After a crash between the writes to two classes, one entry may know more than the other.
		if p.holds() {
			merged := *p.entry
			merged.Address, merged.Note = cmp.Or(s.entry.Address, merged.Address), cmp.Or(s.entry.Note, merged.Note)
			s.entry = merged
		}
	}

	users := those(s.parties, (*party).wants)
	switch {
	case len(users) == 0:
		return s.remove(ctx)
	case !s.listed() && !slices.ContainsFunc(users, func(p *party) bool { return !p.deleting() }):
		return nil // A class that is being deleted takes no finalizer, so nothing would keep it until the endpoint is gone.
	}
	return s.keep(ctx, users)
}

// listed reports whether any class's ledger has the endpoint.
func (s *syncer) listed() bool { return slices.ContainsFunc(s.parties, (*party).holds) }

// keep makes or changes the endpoint. Its members follow the Machines even while nothing else can be changed.
func (s *syncer) keep(ctx context.Context, users []*party) error {
	gateway, login, err := s.findGateway(ctx, users)
	if err != nil {
		return err
	}
	served, spec := s.admit(ctx, users, gateway)
	if len(served) == 0 {
		return nil
	}

	s.entry.Name, s.entry.Host, s.entry.Org = s.Name, login.login.Secret.URL, login.login.Secret.Org
	s.entry.Gateway, s.entry.GatewayID = gateway.Name, gateway.ID
	s.entry.Cluster = cmp.Or(s.entry.Cluster, login.login.Spec.Cluster)
	s.result.Gateway, s.result.Address = gateway.Name, s.entry.Address
	balancer := loadbalancer.New(gateway, s.owner(), SettingsOf(spec))
	// A user who may not even see load balancers could not prove that there is none, and the finalizer would stay for good.
	if !s.listed() {
		if _, err := balancer.Get(ctx, loadbalancer.Spec{Purpose: purposeOf(s.Name)}); err != nil {
			return err
		}
	}
	if err := s.list(ctx, served); err != nil {
		return err
	}
	for _, p := range served {
		s.result.Served = append(s.result.Served, p.name())
	}
	leavers := those(s.parties, func(p *party) bool { return !p.wants() })
	if err := s.unlist(ctx, those(leavers, func(p *party) bool { return len(p.machines) == 0 })); err != nil {
		return err
	}

	wanted, err := s.wantedMembers(ctx, balancer, served)
	if err != nil {
		return err
	}
	// The members come first, since a drain waits for them.
	membersErr := balancer.SetMembers(ctx, purposeOf(s.Name), loadbalancer.Members{Addresses: wanted.addresses})
	err = membersErr
	if spec != nil {
		err = s.ensure(ctx, balancer, spec, wanted.addresses, served)
	} else {
		err = errors.Join(err, s.closeIfInternal(ctx, balancer, served))
	}
	if membersErr != nil && err != nil {
		return err
	}
	s.result.Members, s.result.Left = len(wanted.addresses), wanted.left
	return errors.Join(err, s.unlist(ctx, leavers))
}

func (s *syncer) ensure(ctx context.Context, balancer *loadbalancer.Manager, spec *api.Endpoint, addresses []netip.Addr, served []*party) error {
	wanted := SpecOf(spec)
	wanted.Members.Addresses, wanted.FormerAddress = addresses, s.entry.Address.Addr()
	wanted.Note, wanted.Waiting = note{s, served}, s.Waiting
	made, err := balancer.Ensure(ctx, wanted)
	if err != nil {
		return err
	}
	for _, warning := range made.Warnings {
		s.result.Warnings = append(s.result.Warnings, warning.Message)
	}
	address := netip.AddrPortFrom(made.Address, uint16(spec.Port)) //nolint:gosec // pkg/api allows no port above 65535.
	if former := s.entry.Address.Addr(); former.IsValid() && former != made.Address {
		s.result.Warnings = append(s.result.Warnings, fmt.Sprintf("its address was %s before, so its clients, DNS names and certificates need the new one", former))
	}
	s.entry.Address = address
	if err := s.list(ctx, served); err != nil {
		return err
	}
	s.result.Address, s.result.Ready = address, true
	return nil
}

// closeIfInternal is for an endpoint whose classes all have mistakes. It must not stay public if they all may ask for an internal one.
func (s *syncer) closeIfInternal(ctx context.Context, balancer *loadbalancer.Manager, served []*party) error {
	if slices.ContainsFunc(served, func(p *party) bool { return p.unclear == nil || !mayAskForInternal(p.object) }) {
		return nil
	}
	shut, err := balancer.Close(ctx, loadbalancer.Spec{Purpose: purposeOf(s.Name), Internal: true, Note: note{s, served}})
	if err != nil {
		return fmt.Errorf("shut its public address, since it may be meant to be internal: %w", err)
	}
	if shut {
		for _, p := range served {
			s.result.Refusals[p.name()] = fmt.Errorf("its public address is shut, since it may be meant to be internal: %w", p.unclear)
		}
	}
	return nil
}

// findGateway returns the endpoint's gateway, and the class whose login has found it. An endpoint stays on
// the gateway on which it was made, since its address cannot follow it to another.
func (s *syncer) findGateway(ctx context.Context, users []*party) (_ *edge.Gateway, _ *party, firstErr error) {
	for _, p := range slices.Concat(those(users, (*party).holds), those(users, func(p *party) bool { return !p.holds() })) {
		var gateway *edge.Gateway
		err := p.loginErr
		if err == nil && s.listed() {
			gateway, err = s.gatewayByID(ctx, p.login, s.entry.GatewayID)
		} else if err == nil {
			gateway, err = s.gatewayOf(ctx, p.login)
		}
		if err == nil {
			return gateway, p, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return nil, nil, firstErr
}

// admit returns the classes to whose Machines the endpoint leads, and what they ask for. The spec is nil if that is in doubt.
func (s *syncer) admit(ctx context.Context, users []*party, gateway *edge.Gateway) (served []*party, spec *api.Endpoint) {
	var voters []*party
	for _, p := range users {
		err := cmp.Or(p.unclear, p.loginErr)
		var own *edge.Gateway
		if err == nil {
			own, err = s.gatewayOf(ctx, p.login)
		}
		elsewhere := false
		if err == nil {
			err = CheckSameGateway(own, gateway.ID, gateway.Name)
			elsewhere = err != nil
		}
		if err != nil {
			s.result.Refusals[p.name()] = err
		}
		// A class that has the endpoint keeps it, and keeps its say, through a mistake in another key.
		if err == nil || p.holds() {
			served = append(served, p)
			if !elsewhere {
				voters = append(voters, p)
			}
		}
	}

	spec, conflict := agreedSpec(voters)
	if conflict == "" {
		return served, spec
	}
	holders := those(served, (*party).holds)
	s.result.Conflict = conflict + ", so it is not made until they agree"
	if len(holders) > 0 {
		s.result.Conflict = conflict + ", so it keeps its address, ports and rules until they agree, or one is deleted"
	}
	// A roll to a class that changes only, say, the source ranges must not leave the endpoint without members.
	return those(served, func(p *party) bool { return p.holds() || slices.ContainsFunc(holders, p.canStandInFor) }), nil
}

// remove deletes the endpoint, and then lets its classes go.
func (s *syncer) remove(ctx context.Context) error {
	holders := those(s.parties, (*party).holds)
	if len(holders) == 0 {
		return nil
	}
	s.result.Removing, s.result.Address = true, s.entry.Address
	// The Machines of a lost class may be all that is behind the endpoint, and that class may come back.
	if i := slices.IndexFunc(s.machines, func(machine *v1alpha1.Machine) bool { return HasLostItsClass(machine, s.Classes) }); i >= 0 {
		return fmt.Errorf("it may lead to Machine %q, whose class %q is missing; restore that class", s.machines[i].Name, s.machines[i].Spec.Class.Name)
	}
	gateway, p, err := s.findGateway(ctx, holders)
	if err != nil {
		return err
	}
	// A restored copy of a VCD has the same IDs, and would prove nothing about the original.
	if !absence.Reaches(p.login.Secret, record.Site{Host: s.entry.Host, Org: s.entry.Org}) {
		return fmt.Errorf("it is in org %q at %s, which the Secret of class %q no longer names; restore the Secret's url and org", s.entry.Org, s.entry.Host, p.name())
	}
	balancer := loadbalancer.New(gateway, s.owner(), loadbalancer.Settings{})
	if err := balancer.Delete(ctx, loadbalancer.Spec{Purpose: purposeOf(s.Name), Note: note{s, holders}, Waiting: s.Waiting}); err != nil {
		return err
	}
	s.allHaveLeft()
	s.result.Removed = true
	return s.unlist(ctx, holders)
}

func (s *syncer) owner() owner.Owner {
	return owner.Owner{Namespace: s.parties[0].object.Namespace, Cluster: s.entry.Cluster, Self: s.self}
}
