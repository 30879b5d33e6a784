package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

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
	p.internal = r.spec.Internal || r.settings.InternalRange.Contains(asked) || listensInside
	if p.internal {
		return r.chooseInternalAddress(p, seen)
	}
	if p.address, err = r.externalAddress(ctx, seen); err != nil {
		return err
	}
	r.address = p.address

	// A port that works keeps its way, unless source ranges need the other one.
	for _, port := range p.ports {
		if at := port.has.listensAt(); seen.isInside(at) {
			port.dnat, port.listenAt = true, at
		}
	}
	newPortsNeedDNAT := r.settings.AlwaysDNAT || r.cannotShare || slices.ContainsFunc(p.ports, func(port *portPlan) bool { return port.dnat })
	for _, port := range p.ports {
		switch {
		case port.dnat:
		case r.spec.restricted() || port.has.rule != nil || (port.has.service == nil && newPortsNeedDNAT):
			port.dnat = true
			if port.listenAt, err = r.addressBehindDNAT(p, port, seen); err != nil {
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

// confirmAddress gives way if another client has picked the same address of the gateway's ranges at the same moment.
// Nobody has been told of ours yet.
func (r *run) confirmAddress(ctx context.Context, p *plan) error {
	if !r.picked {
		return nil
	}
	taken := r.addresses.Verify(ctx, r.spec.Purpose, p.address, readcache.Fresh)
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

// releaseAddresses gives back all external addresses but those to keep.
func (r *run) releaseAddresses(ctx context.Context, keep ...netip.Addr) error {
	err := r.addresses.Release(ctx, r.spec.Purpose, r.spec.Note, keep...)
	if errors.Is(err, externalip.ErrInUse) {
		return problemf(ReasonNoAddress, "%w", err)
	}
	return needs(rightAddresses, err)
}

// chooseInternalAddress is chooseAddresses for a load balancer that only the gateway's networks reach.
func (r *run) chooseInternalAddress(p *plan, seen observed) (err error) {
	if r.spec.restricted() {
		return problemf(ReasonNotExposed, "the firewall of an edge gateway does not see traffic to an internal address, so source ranges cannot be enforced there; remove the ranges, or use an external address")
	}
	asked := r.spec.Address
	if slices.Contains(seen.external, asked) || slices.ContainsFunc(r.gateway.Ranges, func(external Range) bool { return external.Contains(asked) }) {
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
		if !seen.isFree(asked) || !r.claim("", []netip.Addr{asked}).IsValid() {
			return problemf(ReasonNoAddress, "the internal address %s is taken by a virtual service or a DNAT rule on edge gateway %q; use another address", asked, r.gateway.Name)
		}
		p.address = asked
	default:
		if p.address, err = r.freeInternalAddress("", seen, cmp.Or(r.address, r.formerAddress())); err != nil {
			return err
		}
	}
	r.address = p.address
	for _, port := range p.ports {
		port.listenAt = p.address
	}
	return nil
}

// addressBehindDNAT returns the internal address for a port's virtual service. Ports share one where they can, since the range is small.
func (r *run) addressBehindDNAT(p *plan, port *portPlan, seen observed) (netip.Addr, error) {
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
	case shared.IsValid() && !r.cannotShare:
		return shared, nil
	}
	return r.freeInternalAddress(port.has.part, seen, netip.Addr{})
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

// freeInternalAddress returns an address of the internal range that nothing uses: the preferred one, if it can.
// It counts down from the end, because VMware's controllers, which may share the gateway, count up.
func (r *run) freeInternalAddress(part string, seen observed, preferred netip.Addr) (netip.Addr, error) {
	used := map[netip.Addr]bool{}
	for _, service := range seen.services {
		used[addressOf(service.Address)] = true
	}
	for _, rule := range seen.rules {
		used[leadsTo(rule)] = true
	}
	var free []netip.Addr
	within := r.settings.InternalRange
	if within.Contains(preferred) && !used[preferred] {
		free = append(free, preferred)
	}
	for address := within.Last; within.Contains(address) && len(free) < maxCandidates; address = address.Prev() {
		if !used[address] {
			free = append(free, address)
		}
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
