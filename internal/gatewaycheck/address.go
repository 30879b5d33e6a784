package gatewaycheck

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/externalip"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

const addressCheck = "public address"

func (c *checker) checkAddress(ctx context.Context) {
	has, requested := c.existing.Address, c.spec.Address
	keepsIt := has.IsValid() && (has == requested || !requested.IsValid()) && c.internal() == c.Settings.InternalRange.Contains(has)
	switch {
	case keepsIt:
		c.Pass(addressCheck, "the load balancer has %s", has)
	case c.internal():
		c.checkInternalAddress(ctx)
	case requested.IsValid():
		c.checkRequestedAddress(ctx)
	default:
		c.checkFreeAddresses(ctx)
	}
}

func (c *checker) checkInternalAddress(ctx context.Context) {
	internal, requested := c.Settings.InternalRange, c.spec.Address
	if requested.IsValid() && !internal.Contains(requested) {
		c.Fail(addressCheck, fmt.Sprintf("the internal address %s is outside the internal range %s", requested, internal), "ask for an address in that range, or name another range")
		return
	}
	services, err := c.gateway.VirtualServices(ctx, maxAge)
	if err != nil {
		c.FailLookup(addressCheck, err, "run the check again")
		return
	}
	candidates := edge.Range(internal)
	if requested.IsValid() {
		candidates = edge.Range{First: requested, Last: requested}
	}
	for address := range candidates.All() {
		if !slices.ContainsFunc(services, func(service edge.VirtualService) bool { return service.Address == address.String() }) {
			c.Pass(addressCheck, "none is needed; the internal address %s is free", address)
			return
		}
	}
	c.Fail(addressCheck, fmt.Sprintf("other virtual services use the internal addresses %s", candidates), "ask for another address, or name another range")
}

func (c *checker) checkRequestedAddress(ctx context.Context) {
	requested := c.spec.Address
	ranges, err := c.externalRanges(ctx)
	var used []edge.UsedAddress
	if err == nil {
		used, err = c.gateway.UsedAddresses(ctx, maxAge)
	}
	if err != nil {
		c.FailLookup(addressCheck, err, "run the check again")
		return
	}
	quotaErr := c.checkQuotaFor(ctx, requested)
	use := slices.IndexFunc(used, func(u edge.UsedAddress) bool { return u.Address == requested })
	switch {
	case len(ranges) > 0 && !slices.ContainsFunc(ranges, func(r edge.Range) bool { return r.Contains(requested) }):
		c.Fail(addressCheck, fmt.Sprintf("%s is not among the gateway's addresses, which are %v, nor in the internal range %s", requested, ranges, c.Settings.InternalRange),
			"ask for one of those, or for none")
	case use >= 0 && slices.Contains([]string{"PRIMARY_IP", "SNAT"}, used[use].Category):
		c.Warn(addressCheck, fmt.Sprintf("the gateway uses %s already (%s), and VCD may not share it with a load balancer", requested, used[use].Category), "ask for a free address, or for none")
	case use >= 0:
		c.Fail(addressCheck, fmt.Sprintf("the gateway uses %s already (%s)", requested, used[use].Category),
			"ask for a free address, or for none; if it is this very load balancer's, run the check against the cluster, so that it knows the cluster's ID")
	case quotaErr != nil:
		c.FailLookup(addressCheck, quotaErr, "release an address that nobody uses, or ask the provider for more")
	case len(ranges) == 0:
		c.Warn(addressCheck, fmt.Sprintf("nothing on the gateway uses %s, but VCD does not show whether the gateway can have it", requested), "ask the provider")
	default:
		c.Pass(addressCheck, "nothing on the gateway uses %s", requested)
	}
}

// checkQuotaFor returns an error if the address must still be allocated from an IP Space, and the org may allocate no more.
func (c *checker) checkQuotaFor(ctx context.Context, address netip.Addr) error {
	if !c.gateway.UsesIPSpaces {
		return nil
	}
	spaces, err := c.gateway.IPSpaces(ctx, maxAge)
	if err != nil {
		return err
	}
	for _, space := range spaces {
		if space.Quota < 0 || !slices.ContainsFunc(space.Ranges, func(r edge.Range) bool { return r.Contains(address) }) {
			continue
		}
		allocations, err := space.Allocations(ctx, maxAge)
		if err != nil {
			return err
		}
		if len(allocations) >= space.Quota && !slices.ContainsFunc(allocations, func(a edge.Allocation) bool { return a.Address == address }) {
			return fmt.Errorf("%s cannot be allocated, since the org has used up its quota of %d addresses in IP Space %q", address, space.Quota, space.Name)
		}
	}
	return nil
}

// externalRanges returns the addresses that the gateway may use, as far as VCD shows them.
func (c *checker) externalRanges(ctx context.Context) (ranges []edge.Range, _ error) {
	if !c.gateway.UsesIPSpaces {
		return c.gateway.Ranges, nil
	}
	spaces, err := c.gateway.IPSpaces(ctx, maxAge)
	for _, space := range spaces {
		ranges = append(ranges, space.Ranges...)
	}
	return ranges, err
}

func (c *checker) checkFreeAddresses(ctx context.Context) {
	room, err := externalip.New(c.gateway, c.Owner).Free(ctx, c.Settings.AddressRange, c.Settings.IPSpace, maxAge)
	switch {
	case err != nil:
		c.FailLookup(addressCheck, err, "name an IP Space that the gateway can use, or none")
	case room.NoQuota:
		c.Pass(addressCheck, "the org may allocate addresses without a quota")
	case room.Count > 0:
		c.Pass(addressCheck, "%d more can be had", room.Count)
	default:
		c.Fail(addressCheck, "no address is free"+within(c.Settings.AddressRange), "release one that nobody uses, or ask the provider for more")
	}
}

func within(prefix netip.Prefix) string {
	if !prefix.IsValid() {
		return ""
	}
	return " in " + prefix.String()
}
