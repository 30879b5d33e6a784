package externalip

import (
	"context"
	"net/netip"
	"time"
)

// Room is how many more addresses the cluster can get.
type Room struct {
	// Count is exact for a gateway's own ranges. For IP Spaces it is what the org's quota has left, though other orgs may have emptied a space.
	Count int
	// NoQuota is true if an IP Space sets the org no limit. VCD does not tell a tenant how much of it is free.
	NoQuota bool
}

// Free counts the addresses that a Request with this Within and Space can get. It changes nothing.
func (a Addresses) Free(ctx context.Context, within netip.Prefix, space string, maxAge time.Duration) (Room, error) {
	if !a.gateway.UsesIPSpaces {
		free, err := a.freeInRanges(ctx, within, maxAge)
		return Room{Count: len(free)}, err
	}
	spaces, err := a.spacesFor(ctx, Request{Space: space}, maxAge)
	if err != nil {
		return Room{}, err
	}
	var room Room
	for _, s := range spaces {
		allocations, err := s.Allocations(ctx, maxAge)
		if err != nil {
			return Room{}, err
		}
		room.Count += max(s.Quota-len(allocations), 0)
		room.NoQuota = room.NoQuota || s.Quota < 0
	}
	return room, nil
}
