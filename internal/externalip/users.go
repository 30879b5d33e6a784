package externalip

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
)

// user is a NAT rule or a virtual service, with the addresses that it uses.
type user struct {
	kind, name string
	addresses  edge.Range
	isNAT      bool
	// takesTraffic is false for an SNAT rule, which only sends from its address.
	takesTraffic bool

	purpose owner.Purpose
	ours    bool
}

func (u user) serves(purpose owner.Purpose) bool { return u.ours && u.purpose.Same(purpose) }

// users lists the gateway's NAT rules and, if asked, its virtual services, which take a further right.
func (a Addresses) users(ctx context.Context, withVirtualServices bool, maxAge time.Duration) ([]user, error) {
	var users []user
	add := func(u user, object edge.Meta, addresses string) {
		var readable bool
		if u.addresses, readable = edge.ParseRange(addresses); readable {
			u.name = object.Name
			u.purpose, u.ours = a.owner.PurposeOf(object.Description)
			users = append(users, u)
		}
	}

	rules, err := a.gateway.NATRules(ctx, maxAge)
	if err != nil {
		return nil, err
	}
	for _, rule := range rules {
		if rule.Type != edge.NoSNAT && rule.Type != edge.NoDNAT {
			add(user{kind: "NAT rule", isNAT: true, takesTraffic: rule.Type != edge.SNAT}, rule.Meta, rule.External)
		}
	}
	if !withVirtualServices {
		return users, nil
	}

	services, err := a.gateway.VirtualServices(ctx, maxAge)
	if err != nil {
		// VCD may refuse the list where the load balancer is off. There are no virtual services then.
		if settings, settingsErr := a.gateway.LoadBalancer(ctx, maxAge); settingsErr != nil || settings.Enabled {
			return nil, err
		}
	}
	for _, service := range services {
		add(user{kind: "virtual service", takesTraffic: true}, service.Meta, service.Address)
	}
	return users, nil
}

// isExternal tells an external address from the internal one that a virtual service may have.
func (a Addresses) isExternal(u user, allocations []allocation) bool {
	ip := u.addresses.First
	return u.isNAT || a.inRanges(ip) || slices.ContainsFunc(allocations, func(allocated allocation) bool { return allocated.Address == ip })
}

// inUseFor returns the external addresses that the objects of a purpose use.
func (a Addresses) inUseFor(ctx context.Context, purpose owner.Purpose, maxAge time.Duration) ([]netip.Addr, error) {
	users, err := a.users(ctx, purpose.Use != owner.UseEgress, maxAge)
	if err != nil {
		return nil, err
	}
	allocations, err := a.allocations(ctx, max(maxAge, readcache.Retention))
	if err != nil {
		return nil, err
	}
	var inUse []netip.Addr
	for _, u := range users {
		if u.serves(purpose) && a.isExternal(u, allocations) && !slices.Contains(inUse, u.addresses.First) {
			inUse = append(inUse, u.addresses.First)
		}
	}
	return inUse, nil
}

// useAsItIs checks that an address which the user asks for is free for the purpose, and keeps other callers in this process off it.
func (a Addresses) useAsItIs(ctx context.Context, r Request) error {
	inUse, err := a.inUseFor(ctx, r.Purpose, r.MaxAge)
	if err != nil || slices.Contains(inUse, r.Address) {
		return err
	}
	if err := a.Verify(ctx, r.Purpose, r.Address, readcache.Fresh); err != nil {
		return err
	}
	if _, ok := a.gateway.Claim(a.holder(r.Purpose), []netip.Addr{r.Address}); !ok {
		return errTakenHere(r.Address)
	}
	return nil
}
