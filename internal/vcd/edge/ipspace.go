package edge

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/collection"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/turns"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// IPSpace is addresses that the org can allocate for a gateway. It takes one change at a time, apart from the gateway.
type IPSpace struct {
	Ref
	// Public is false for a space of the org's own, or one for the provider's shared services.
	Public bool
	// Suggested is true if VCD has named the space for this gateway. Any other may belong to another of the org's gateways.
	Suggested bool
	// Ranges hold the IPv4 addresses, if VCD shows them. Other orgs may have allocated any of them.
	Ranges []Range
	// Quota is how many addresses the org may allocate, or -1 if it has no limit.
	Quota int

	gateway *Gateway
	state   *ipSpaceState
}

type ipSpaceState struct {
	queue       turns.Queue
	description collection.Reads[*ipSpaceReply]
	allocations collection.Reads[[]Allocation]
}

type ipSpaceReply struct {
	Ref
	Type   string `json:"type"`
	Ranges struct {
		Values []struct {
			Start string `json:"startIpAddress"`
			End   string `json:"endIpAddress"`
		} `json:"ipRanges"`
	} `json:"ipSpaceRanges"`
	Utilization struct {
		FloatingIPs struct {
			// Total is the org's quota, unless the org owns the space.
			Total string `json:"totalCount"`
		} `json:"floatingIPs"`
	} `json:"utilization"`
}

// IPSpaces returns the IP Spaces from which the gateway can take addresses.
func (g *Gateway) IPSpaces(ctx context.Context, maxAge time.Duration) ([]*IPSpace, error) {
	found, err := g.state.ipSpaceIDs.Get(ctx, g.session, "", maxAge, g.readIPSpaceIDs)
	if err != nil {
		return nil, rest.Wrap(err, "list the IP Spaces of edge gateway %q", g.Name)
	}
	var spaces []*IPSpace
	for _, id := range slices.Concat(found.suggested, found.others) {
		state := stateOf(g.all, g.all.ipSpaces, id)
		reply, err := state.description.Get(ctx, g.session, "", maxAge, func(ctx context.Context) (*ipSpaceReply, error) {
			reply, _, err := rest.ReadJSON[ipSpaceReply](ctx, g.session.Client, rest.Get(root+"/ipSpaces/"+id))
			if err != nil {
				return nil, err
			}
			return reply, rest.CheckSameEntity(rest.UUIDOf(id), reply.ID)
		})
		if err != nil {
			return nil, rest.Wrap(err, "read IP Space %s", id)
		}
		space := &IPSpace{Ref: reply.Ref, Public: reply.Type == "PUBLIC", Suggested: slices.Contains(found.suggested, id), Quota: -1, gateway: g, state: state}
		for _, r := range reply.Ranges.Values {
			space.Ranges = appendIPv4(space.Ranges, r.Start, r.End)
		}
		if quota, err := strconv.Atoi(reply.Utilization.FloatingIPs.Total); err == nil {
			space.Quota = quota
		}
		if len(space.Ranges) > 0 || len(reply.Ranges.Values) == 0 {
			spaces = append(spaces, space)
		}
	}
	return spaces, nil
}

type ipSpaceIDs struct{ suggested, others []string }

// readIPSpaceIDs asks for VCD's suggestions, which name the gateway's spaces. They may leave out
// a space in which the org has no unused address, so it adds the other spaces that the org sees.
func (g *Gateway) readIPSpaceIDs(ctx context.Context) (ids ipSpaceIDs, _ error) {
	type suggestion struct {
		Space Ref `json:"ipSpaceRef"`
	}
	suggestions, err := rest.Values[suggestion](ctx, g.session.Client, filtered(root+"/ipSpaces/floatingIpSuggestions", "gatewayId=="+g.ID))
	if err != nil {
		return ipSpaceIDs{}, err
	}
	for _, s := range suggestions {
		if !slices.Contains(ids.suggested, s.Space.ID) {
			ids.suggested = append(ids.suggested, s.Space.ID)
		}
	}
	visible, err := rest.Values[Ref](ctx, g.session.Client, rest.Get(root+"/ipSpaces/summaries"))
	if err != nil && (!rest.IsWithheld(err) || len(ids.suggested) == 0) {
		return ipSpaceIDs{}, err
	}
	for _, space := range visible {
		if !slices.Contains(ids.suggested, space.ID) {
			ids.others = append(ids.others, space.ID)
		}
	}
	return ids, nil
}
