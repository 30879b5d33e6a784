package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/externalip"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// chooseAddresses gives the plan its address, and each port the address of its virtual service.
func (r *run) chooseAddresses(ctx context.Context, p *plan, seen observed) (err error) {
	if err := r.adoptAllocations(ctx, seen); err != nil {
		return err
	}
	asked := r.spec.Address
	listensInside := slices.ContainsFunc(seen.ports, func(o portObjects) bool { return o.rule == nil && o.listensAt() == asked && seen.isInside(asked) })
	p.internal = r.settings.IsInternal(r.spec) || listensInside
	if p.internal {
		return r.chooseInternalAddress(ctx, p, seen)
	}
	if p.address, err = r.externalAddress(ctx, seen); err != nil {
		return err
	}
	r.address = p.address

	// A port that works keeps its way, unless source ranges need the other one.
	for _, port := range p.ports {
		// If another uses its internal address too, a new number could lead to the other's virtual service.
		if at := port.has.listensAt(); seen.isInside(at) && (port.has.port() == port.forFirewall() || seen.isFree(at)) {
			port.dnat, port.listenAt = true, at
		}
	}
	newPortsNeedDNAT := r.settings.AlwaysDNAT || r.cannotShare || slices.ContainsFunc(p.ports, func(port *portPlan) bool { return port.dnat })
	for _, port := range p.ports {
		switch {
		case port.dnat:
		case r.spec.restricted() || port.has.rule != nil || (port.has.service == nil && newPortsNeedDNAT):
			port.dnat = true
			if port.listenAt, err = r.addressBehindDNAT(ctx, p, port, seen); err != nil {
				return err
			}
		default:
			port.listenAt = p.address
		}
	}
	return nil
}

// isInside reports whether the address of one of the load balancer's virtual services is an internal one.
// It need not lie in the internal range, which may have changed, or have been another for the Predecessor.
func (seen observed) isInside(address netip.Addr) bool {
	return address.IsValid() && !slices.Contains(seen.external, address)
}

func (r *run) externalAddress(ctx context.Context, seen observed) (netip.Addr, error) {
	request := externalip.Request{
		Purpose: r.spec.Purpose, Address: r.spec.Address, Note: r.spec.Note, MaxAge: r.maxAge,
		Within: r.settings.AddressRange, Space: cmp.Or(r.spec.IPSpace, r.settings.IPSpace),
	}
	for _, o := range seen.ports {
		inUse := o.address()
		if !slices.Contains(seen.external, inUse) || (request.Address.IsValid() && request.Address != inUse) {
			continue
		}
		// Get brings the allocation's mark up to date. Its refusal does not count, since VMware's controller lets Services share an address.
		if request.Address = inUse; r.gateway.UsesIPSpaces {
			if _, err := r.addresses.Get(ctx, request); err != nil && !errors.Is(err, rest.ErrInvalid) {
				return netip.Addr{}, needs(rightAddresses, err)
			}
		}
		r.picked = !r.gateway.UsesIPSpaces && r.isUnpublished(inUse, seen)
		return inUse, nil
	}

	// An allocation outlives the objects. An address of the gateway's ranges does not, but it may still be free.
	if former := cmp.Or(r.address, r.formerAddress()); !request.Address.IsValid() && former.IsValid() && !r.gateway.UsesIPSpaces {
		again := request
		again.Address = former
		if address, err := r.addresses.Get(ctx, again); !errors.Is(err, rest.ErrInvalid) {
			return address, needs(rightAddresses, err)
		}
	}

	address, err := r.addresses.Get(ctx, request)
	if errors.Is(err, rest.ErrExhausted) || errors.Is(err, rest.ErrInvalid) {
		return address, problemf(ReasonNoAddress, "%w", err)
	}
	r.picked = !request.Address.IsValid() && !r.gateway.UsesIPSpaces
	return address, needs(rightAddresses, err)
}

func (r *run) formerAddress() netip.Addr {
	if r.spec.Predecessor != nil {
		return cmp.Or(r.spec.FormerAddress, r.spec.Predecessor.Address)
	}
	return r.spec.FormerAddress
}

// isUnpublished reports whether we have chosen the address, and nobody has been told of it. An earlier call may have
// chosen it, and have failed before it could check it.
func (r *run) isUnpublished(address netip.Addr, seen observed) bool {
	inherited := slices.ContainsFunc(seen.ports, func(o portObjects) bool { return strings.HasPrefix(o.part, inheritedPrefix) && o.address() == address })
	return !r.spec.Address.IsValid() && address != r.formerAddress() && !inherited
}

// confirmAddress gives way if another client has picked the same address, of the gateway's ranges or an internal one, at the same moment.
// Nobody has been told of ours yet.
func (r *run) confirmAddress(ctx context.Context, p *plan) error {
	if !r.picked {
		return nil
	}
	taken := r.verify(ctx, p)
	if !errors.Is(taken, externalip.ErrTaken) {
		return needs(rightViewNAT, taken)
	}
	var users []portObjects
	for _, port := range p.ports {
		if port.dnat {
			users = append(users, portObjects{rule: port.has.rule})
		} else {
			users = append(users, portObjects{service: port.has.service})
		}
	}
	if err := r.deleteAll(ctx, users); err != nil {
		return err
	}
	r.address, r.picked = netip.Addr{}, false
	return fmt.Errorf("%w: %w", errStartOver, taken)
}

// verify returns an externalip.ErrTaken if an object of somebody else uses the plan's address.
func (r *run) verify(ctx context.Context, p *plan) error {
	if !p.internal {
		return r.addresses.Verify(ctx, r.spec.Purpose, p.address, readcache.Fresh)
	}
	users, err := r.internalUsers(ctx)
	if err == nil && slices.ContainsFunc(users[p.address], func(object edge.Meta) bool { return !r.isOurs(object) }) {
		return fmt.Errorf("another client has chosen the internal address %s too: %w", p.address, externalip.ErrTaken)
	}
	return err
}

// releaseAddresses gives back all external addresses but those to keep.
func (r *run) releaseAddresses(ctx context.Context, keep ...netip.Addr) error {
	err := r.addresses.Release(ctx, r.spec.Purpose, r.spec.Note, keep...)
	if errors.Is(err, externalip.ErrInUse) {
		return problemf(ReasonNoAddress, "%w", err)
	}
	return needs(rightAddresses, err)
}

// chooseInternalAddress is chooseAddresses for a load balancer that only the gateway's networks reach.
func (r *run) chooseInternalAddress(ctx context.Context, p *plan, seen observed) error {
	if r.spec.restricted() {
		return problemf(ReasonNotExposed, "the firewall of an edge gateway does not see traffic to an internal address, so source ranges cannot be enforced there; remove the ranges, or use an external address")
	}
	asked := r.spec.Address
	isExternal, err := r.externalTest(ctx)
	if err != nil {
		return err
	}
	if slices.Contains(seen.external, asked) || isExternal(asked) {
		return problemf(ReasonInvalid, "an internal address is asked for, but %s is an external one; ask for one of %s, or for none", asked, r.settings.InternalRange)
	}
	for _, port := range p.ports {
		if at := port.has.listensAt(); seen.isInside(at) && (at == asked || !asked.IsValid() && !p.address.IsValid()) {
			p.address = at
		}
	}

	switch {
	case p.address.IsValid():
	case asked.IsValid():
		users, err := r.internalUsers(ctx)
		if err != nil {
			return err
		}
		taken := slices.ContainsFunc(users[asked], func(object edge.Meta) bool { return !seen.has(object.ID) && !r.isOurs(object) })
		if taken || !r.claim("", []netip.Addr{asked}).IsValid() {
			return problemf(ReasonNoAddress, "the internal address %s is taken by a virtual service or a DNAT rule on edge gateway %q; use another address", asked, r.gateway.Name)
		}
		p.address = asked
	default:
		if p.address, err = r.freeInternalAddress(ctx, "", cmp.Or(r.address, r.formerAddress())); err != nil {
			return err
		}
	}
	r.address, r.picked = p.address, r.isUnpublished(p.address, seen)
	for _, port := range p.ports {
		port.listenAt = p.address
	}
	return nil
}

// addressBehindDNAT returns the internal address for a port's virtual service. Ports share one where they can, since the range is small.
func (r *run) addressBehindDNAT(ctx context.Context, p *plan, port *portPlan, seen observed) (netip.Addr, error) {
	var shared, ofRule netip.Addr
	if port.has.rule != nil {
		ofRule = addressOf(port.has.rule.Internal)
	}
	for _, other := range p.ports {
		if other.dnat && other.listenAt.IsValid() {
			shared = other.listenAt
			if r.cannotShare && ofRule == shared {
				ofRule = netip.Addr{}
			}
		}
	}
	switch {
	case ofRule.IsValid() && seen.isFree(ofRule):
		return ofRule, nil
	case shared.IsValid() && !r.cannotShare && seen.isFree(shared):
		return shared, nil
	}
	return r.freeInternalAddress(ctx, port.has.part, netip.Addr{})
}

// isFree reports whether no virtual service or DNAT rule of anybody else has the internal address.
func (seen observed) isFree(address netip.Addr) bool {
	return !slices.ContainsFunc(seen.services, func(s edge.VirtualService) bool { return addressOf(s.Address) == address && !seen.has(s.ID) }) &&
		!slices.ContainsFunc(seen.rules, func(rule edge.NATRule) bool { return leadsTo(rule) == address && !seen.has(rule.ID) })
}

func leadsTo(rule edge.NATRule) netip.Addr {
	if rule.Type != edge.DNAT && rule.Type != edge.Reflexive {
		return netip.Addr{}
	}
	return addressOf(rule.Internal)
}

// has reports whether a virtual service or a rule is the load balancer's.
func (seen observed) has(id string) bool {
	return slices.ContainsFunc(seen.ports, func(o portObjects) bool {
		return o.service != nil && o.service.ID == id || o.rule != nil && o.rule.ID == id
	})
}

// maxCandidates bounds the work for a huge internal range.
const maxCandidates = 1024

// externalTest returns a function that says whether an address can be reached from outside, whoever has it.
func (r *run) externalTest(ctx context.Context) (func(netip.Addr) bool, error) {
	ranges, err := r.addresses.External(ctx)
	return func(address netip.Addr) bool {
		return slices.ContainsFunc(ranges, func(external Range) bool { return external.Contains(address) })
	}, needs(rightAddresses, err)
}

// internalUsers returns, by address, the virtual services that listen there and the rules that lead there.
// It reads fresh lists, since other programs choose from the same range, and know nothing of our claims.
func (r *run) internalUsers(ctx context.Context) (map[netip.Addr][]edge.Meta, error) {
	services, err := r.gateway.VirtualServices(ctx, readcache.Fresh)
	if err != nil {
		return nil, needs(rightViewLoadBalancer, err)
	}
	rules, err := r.gateway.NATRules(ctx, readcache.Fresh)
	users := map[netip.Addr][]edge.Meta{}
	for _, service := range services {
		users[addressOf(service.Address)] = append(users[addressOf(service.Address)], service.Meta)
	}
	for _, rule := range rules {
		users[leadsTo(rule)] = append(users[leadsTo(rule)], rule.Meta)
	}
	return users, needs(rightViewNAT, err)
}

// freeInternalAddress returns an address of the internal range that nothing uses: the preferred one, if it can.
// It passes over external addresses, which a range that was set by mistake may hold.
func (r *run) freeInternalAddress(ctx context.Context, part string, preferred netip.Addr) (netip.Addr, error) {
	users, err := r.internalUsers(ctx)
	if err != nil {
		return netip.Addr{}, err
	}
	isExternal, err := r.externalTest(ctx)
	if err != nil {
		return netip.Addr{}, err
	}
	usable := func(address netip.Addr) bool { return len(users[address]) == 0 && !isExternal(address) }

	var free []netip.Addr
	within := r.settings.InternalRange
	for address := within.Last; within.Contains(address) && len(free) < maxCandidates; address = address.Prev() {
		if usable(address) {
			free = append(free, address)
		}
	}
	start := r.owner.StartOf(r.spec.Purpose, len(free))
	free = slices.Concat(free[start:], free[:start])
	if within.Contains(preferred) && usable(preferred) {
		free = slices.Insert(free, 0, preferred)
	}
	if address := r.claim(part, free); address.IsValid() {
		return address, nil
	}
	return netip.Addr{}, problemf(ReasonNoAddress, "no address of the internal range %s is free on edge gateway %q; widen the range, or delete a load balancer", within, r.gateway.Name)
}

// claim keeps the other calls of this process off one of the addresses. It returns zero if they have claimed all.
func (r *run) claim(part string, candidates []netip.Addr) netip.Addr {
	holder := fmt.Sprintf("internal address of %s %s %s %s", r.owner, r.spec.Purpose.Use, r.spec.Purpose.Key, part)
	r.holders = append(r.holders, holder)
	address, _ := r.gateway.Claim(holder, candidates)
	return address
}
