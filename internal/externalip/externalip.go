// Package externalip gives each of a cluster's load balancers, and its egress, an external address of an edge gateway.
//
// A gateway has one of two sources. An address of an IP Space is allocated and then marked, so it is ours until we release it.
// An address of the gateway's own ranges cannot be reserved: it is ours only while an object with our mark uses it.
package externalip

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

var (
	// ErrTaken means that something else uses or holds the address. It is also an ErrInvalid of package rest.
	ErrTaken = fmt.Errorf("the address is taken: %w", rest.ErrInvalid)
	// ErrInUse means that an address cannot be released, because an object on the gateway still uses it.
	ErrInUse = errors.New("the address is still in use")
)

// Addresses is the external addresses of one cluster on one gateway. It holds no state.
// Its methods are safe for concurrent use, as long as the calls are for different purposes.
type Addresses struct {
	gateway *edge.Gateway
	owner   owner.Owner
}

// New returns the addresses that the owner has on the gateway.
func New(gateway *edge.Gateway, o owner.Owner) Addresses {
	return Addresses{gateway: gateway, owner: o}
}

// Request asks for the address of a purpose.
type Request struct {
	// Purpose says what the address is for. Its Part is ignored.
	Purpose owner.Purpose
	// Address is the one that the user asks for. If it is zero, any will do.
	//
	// An address that somebody has allocated before is used as it is. It gets no mark and is never released.
	Address netip.Addr
	// Within, if it is not zero, limits the choice among the gateway's own ranges.
	Within netip.Prefix
	// Space is the name or ID of the IP Space to allocate from. If it is empty, the gateway's public ones are tried in turn.
	Space string
	// Note may be nil, but an allocation can then be left behind. See Note.
	Note Note
	// MaxAge is how old a shared list may be that shows the purpose to have its address.
	MaxAge time.Duration
}

// Address is an external address that a purpose has.
type Address struct {
	IP      netip.Addr
	Purpose owner.Purpose
	// Space and AllocationID are empty unless the cluster has allocated the address, and so must release it.
	Space, AllocationID string
}

// Get returns the address of a purpose, and gets one if it has none or another is asked for. An earlier address stays until Release.
//
// If none is free, the error is an ErrExhausted. If the one that is asked for cannot be had, it is an ErrInvalid.
func (a Addresses) Get(ctx context.Context, r Request) (netip.Addr, error) {
	r.Purpose.Part = ""
	if r.Address.IsValid() && !r.Address.Is4() {
		return netip.Addr{}, rest.Errorf(rest.ErrInvalid, "%s is no IPv4 address, and only those are supported", r.Address)
	}
	if a.gateway.UsesIPSpaces {
		return a.fromIPSpaces(ctx, r)
	}
	return a.fromRanges(ctx, r)
}

// Verify returns an ErrTaken if another's virtual service or DNAT rule uses the address. Another client can pick an
// address of the gateway's ranges in the same moment as we do, so call it after making the objects that use
// the address, and before telling anybody of it. After an ErrTaken, delete those objects and call Get again.
func (a Addresses) Verify(ctx context.Context, purpose owner.Purpose, ip netip.Addr, maxAge time.Duration) error {
	if purpose.Use == owner.UseEgress {
		return nil // An SNAT rule shares its address with anything.
	}
	users, err := a.users(ctx, true, maxAge)
	if err != nil {
		return err
	}
	for _, u := range users {
		if u.takesTraffic && u.addresses.Contains(ip) && !u.serves(purpose) {
			return rest.Errorf(ErrTaken, "%s is taken by %s %q on edge gateway %q; use another address", ip, u.kind, rest.Scrub(u.name), a.gateway.Name)
		}
	}
	return nil
}

// External returns the addresses at which the gateway can be reached from outside, whoever has them.
func (a Addresses) External(ctx context.Context) ([]edge.Range, error) {
	if !a.gateway.UsesIPSpaces {
		return a.gateway.Ranges, nil
	}
	spaces, err := a.gateway.IPSpaces(ctx, spacesAge)
	if err != nil {
		return nil, err
	}
	var ranges []edge.Range
	for _, space := range spaces {
		if space.Public || space.Suggested {
			ranges = append(ranges, space.Ranges...)
		}
	}
	// VCD may hide the ranges of a space, but not what the org has allocated there.
	allocations, err := a.allocations(ctx, readcache.Retention)
	for _, allocated := range allocations {
		ranges = append(ranges, edge.Range{First: allocated.Address, Last: allocated.Address})
	}
	return ranges, err
}

// Find returns the addresses of a purpose. It has two while it moves to another. The note may be nil, and is not written.
func (a Addresses) Find(ctx context.Context, purpose owner.Purpose, note Note, maxAge time.Duration) ([]Address, error) {
	var found []Address
	if a.gateway.UsesIPSpaces {
		held, err := a.held(ctx, a.openLedger(purpose, note), maxAge)
		if err != nil {
			return nil, err
		}
		for _, h := range held {
			found = append(found, h.address(purpose))
		}
	}
	inUse, err := a.inUseFor(ctx, purpose, maxAge)
	for _, ip := range inUse {
		found = appendNew(found, Address{IP: ip, Purpose: purpose})
	}
	return found, err
}

// List returns the addresses that carry the cluster's mark, and those that objects with its mark use.
func (a Addresses) List(ctx context.Context, maxAge time.Duration) ([]Address, error) {
	all, err := a.allocations(ctx, maxAge)
	if err != nil {
		return nil, err
	}
	var found []Address
	for _, allocated := range all {
		if purpose, ours := a.owner.PurposeOf(allocated.Description); ours {
			found = append(found, allocated.address(purpose))
		}
	}
	users, err := a.users(ctx, true, maxAge)
	if err != nil {
		return nil, err
	}
	for _, u := range users {
		if u.ours && a.isExternal(u, all) {
			found = appendNew(found, Address{IP: u.addresses.First, Purpose: u.purpose})
		}
	}
	return found, nil
}

func appendNew(addresses []Address, address Address) []Address {
	address.Purpose.Part = ""
	if slices.ContainsFunc(addresses, func(a Address) bool { return a.IP == address.IP && a.Purpose.Same(address.Purpose) }) {
		return addresses
	}
	return append(addresses, address)
}

// Release gives back the addresses of a purpose, but for those to keep. It succeeds if there are none.
// The objects that used them must be deleted first, and are not needed to find them.
func (a Addresses) Release(ctx context.Context, purpose owner.Purpose, note Note, keep ...netip.Addr) error {
	purpose.Part = ""
	if a.gateway.UsesIPSpaces {
		maxAge := readcache.Fresh
		if len(keep) > 0 {
			maxAge = readcache.Retention // The purpose lives on, so a later call finds what this one misses.
		}
		if err := a.releaseAllocations(ctx, a.openLedger(purpose, note), keep, maxAge); err != nil {
			return err
		}
	}
	a.gateway.Unclaim(a.holder(purpose))
	for _, ip := range keep {
		a.gateway.Claim(a.holder(purpose), []netip.Addr{ip})
	}
	return nil
}

// holder names the purpose in the gateway's claims.
func (a Addresses) holder(purpose owner.Purpose) string {
	return fmt.Sprintf("external address of %s %s %s", a.owner, purpose.Use, purpose.Key)
}
