package externalip

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

func errTakenHere(ip netip.Addr) error {
	return rest.Errorf(ErrTaken, "%s has just been given to another load balancer or to the cluster's egress; use another address", ip)
}

func (a Addresses) inRanges(ip netip.Addr) bool { return contains(a.gateway.Ranges, ip) }

func contains(ranges []edge.Range, ip netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(r edge.Range) bool { return r.Contains(ip) })
}

// fromRanges is Get for a gateway that has ranges of its own.
func (a Addresses) fromRanges(ctx context.Context, r Request) (netip.Addr, error) {
	if r.Space != "" {
		return netip.Addr{}, rest.Errorf(rest.ErrInvalid, "IP Space %q is named, but edge gateway %q takes its addresses from ranges of its own; name no IP Space", r.Space, a.gateway.Name)
	}
	if r.Address.IsValid() {
		if !a.inRanges(r.Address) {
			return netip.Addr{}, rest.Errorf(rest.ErrInvalid, "%s is no address of edge gateway %q, whose ranges are %v", r.Address, a.gateway.Name, a.gateway.Ranges)
		}
		if err := a.useAsItIs(ctx, r); err != nil {
			return netip.Addr{}, err
		}
		return r.Address, nil
	}

	// An old list does for finding the address, but not for finding that there is none.
	for _, maxAge := range []time.Duration{r.MaxAge, min(r.MaxAge, time.Second)} {
		inUse, err := a.inUseFor(ctx, r.Purpose, maxAge)
		if err != nil {
			return netip.Addr{}, err
		}
		if len(inUse) > 0 {
			return inUse[0], nil
		}
	}

	free, err := a.freeInRanges(ctx, r.Within, readcache.Fresh)
	if err != nil {
		return netip.Addr{}, err
	}
	if len(free) > 0 {
		start := a.owner.StartOf(r.Purpose, len(free))
		if ip, ok := a.gateway.Claim(a.holder(r.Purpose), slices.Concat(free[start:], free[:start])); ok {
			return ip, nil
		}
	}
	where := ""
	if r.Within.IsValid() {
		where = " within " + r.Within.String()
	}
	return netip.Addr{}, rest.Errorf(rest.ErrExhausted, "edge gateway %q has no free external address%s in its ranges %v; free one, or ask VCD's provider for more", a.gateway.Name, where, a.gateway.Ranges)
}

// maxFree bounds the work for a gateway that has a huge range.
const maxFree = 1 << 16

// freeInRanges returns the addresses of the gateway's ranges that nothing uses.
func (a Addresses) freeInRanges(ctx context.Context, within netip.Prefix, maxAge time.Duration) ([]netip.Addr, error) {
	used, err := a.gateway.UsedAddresses(ctx, maxAge)
	if err != nil {
		return nil, err
	}
	taken := map[netip.Addr]bool{}
	for _, u := range used {
		taken[u.Address] = true
	}
	var free []netip.Addr
	for _, r := range a.gateway.Ranges {
		for ip := range r.All() {
			if len(free) == maxFree {
				return free, nil
			}
			if !taken[ip] && (!within.IsValid() || within.Contains(ip)) {
				free = append(free, ip)
			}
		}
	}
	return free, nil
}
