package edge

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/collection"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// allocateByValueAPIVersion is that of VCD 10.4.2, the first that allocates a given address.
const allocateByValueAPIVersion = "37.2"

// SettleTime is how long a change of unknown outcome is given to show in a list.
const SettleTime = collection.SettleTime

// IPSpace is addresses that the org can allocate for a gateway. It takes one change at a time, apart from the gateway.
type IPSpace struct {
	Ref
	// Public is false for a space of the org's own, or one for the provider's shared services.
	Public bool
	// Ranges hold the IPv4 addresses, if VCD shows them. Other orgs may have allocated any of them.
	Ranges []Range
	// Quota is how many addresses the org may allocate, or -1 if it has no limit.
	Quota int

	gateway *Gateway
	state   *ipSpaceState
}

type ipSpaceState struct {
	queue       queue.Queue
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

// Usage is the state of an allocation.
type Usage string

// These are the states of an allocation. Only one that is UsedManually can have a description.
const (
	Unused       Usage = "UNUSED"
	Used         Usage = "USED"
	UsedManually Usage = "USED_MANUAL"
)

// Allocation is an address that the org holds.
type Allocation struct {
	ID          string     `json:"id"`
	Address     netip.Addr `json:"value"`
	Usage       Usage      `json:"usageState"`
	Description string     `json:"description,omitempty"`
}

// Identity returns the allocation's fields for package collection.
func (a Allocation) Identity() collection.Identity {
	return collection.Identity{ID: a.ID, Name: a.Address.String(), Description: a.Description}
}

// IPSpaces returns the IP Spaces from which the gateway can take addresses.
func (g *Gateway) IPSpaces(ctx context.Context, maxAge time.Duration) ([]*IPSpace, error) {
	ids, err := g.state.ipSpaceIDs.Get(ctx, g.session, "", maxAge, g.readIPSpaceIDs)
	if err != nil {
		return nil, rest.Wrap(err, "list the IP Spaces of edge gateway %q", g.Name)
	}
	var spaces []*IPSpace
	for _, id := range ids {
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
		space := &IPSpace{Ref: reply.Ref, Public: reply.Type == "PUBLIC", Quota: -1, gateway: g, state: state}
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

// readIPSpaceIDs asks for VCD's suggestions, which name the gateway's spaces. They may leave out a space in which the org has
// no unused address, so the public spaces that the org sees are added, after those that were suggested.
func (g *Gateway) readIPSpaceIDs(ctx context.Context) (ids []string, _ error) {
	type suggestion struct {
		Space Ref `json:"ipSpaceRef"`
	}
	suggestions, err := rest.Values[suggestion](ctx, g.session.Client, filtered(root+"/ipSpaces/floatingIpSuggestions", "gatewayId=="+g.ID))
	if err != nil {
		return nil, err
	}
	for _, s := range suggestions {
		if !slices.Contains(ids, s.Space.ID) {
			ids = append(ids, s.Space.ID)
		}
	}
	visible, err := rest.Values[ipSpaceReply](ctx, g.session.Client, rest.Get(root+"/ipSpaces/summaries"))
	if err != nil && (!rest.IsWithheld(err) || len(ids) == 0) {
		return nil, err
	}
	for _, space := range visible {
		if space.Type == "PUBLIC" && !slices.Contains(ids, space.ID) {
			ids = append(ids, space.ID)
		}
	}
	return ids, nil
}

func (s *IPSpace) allocations() collection.Collection[Allocation, Allocation] {
	return collection.Collection[Allocation, Allocation]{
		Session: s.gateway.all.session(s.gateway.session.Client, &s.state.queue),
		Kind:    "allocation", Path: root + "/ipSpaces/" + s.ID + "/allocations", List: s.Allocations, Forget: s.state.allocations.Forget,
	}
}

// Allocations lists the addresses that the org has allocated.
func (s *IPSpace) Allocations(ctx context.Context, maxAge time.Duration) ([]Allocation, error) {
	c := s.allocations()
	all, err := s.state.allocations.Get(ctx, c.Session, "", maxAge, func(ctx context.Context) ([]Allocation, error) {
		return rest.Values[Allocation](ctx, c.Client, filtered(c.Path, "type==FLOATING_IP"))
	})
	return all, rest.Wrap(err, "list the allocations of IP Space %q", s.Name)
}

// AllocatesByValue reports whether Allocate can be given an address, which it can from VCD 10.4.2 on.
func (s *IPSpace) AllocatesByValue(ctx context.Context) (bool, error) {
	_, offered, err := s.gateway.offers(ctx, allocateByValueAPIVersion)
	return offered, err
}

// Allocate makes one attempt at allocating the address, or any address if that is zero. started is told the task's ID
// before it is waited for. The request cannot carry a mark, so it is for the caller to find out what became of
// an attempt for which MayHaveHappened is true.
func (s *IPSpace) Allocate(ctx context.Context, address netip.Addr, started func(taskID string)) error {
	body := struct {
		Type     string     `json:"type"`
		Quantity int        `json:"quantity,omitempty"`
		Value    netip.Addr `json:"value,omitzero"`
	}{Type: "FLOATING_IP", Value: address}
	var version string
	var err error
	if !address.IsValid() {
		body.Quantity = 1
	} else if version, _, err = s.gateway.offers(ctx, allocateByValueAPIVersion); err != nil {
		return err
	}
	err = s.allocations().Try(ctx, collection.Change{
		Prepare: func() (*rest.Request, error) {
			request, err := rest.WithJSON(http.MethodPost, root+"/ipSpaces/"+s.ID+"/allocate", body)
			request.APIVersion = version
			return &request, err
		},
		Started: started,
		Ended:   func(error) { s.state.allocations.Forget() },
	})
	return rest.Wrap(err, "allocate an address from IP Space %q", s.Name)
}

// MayHaveHappened reports whether a change that has ended in this error can still have taken effect, or yet take it.
func MayHaveHappened(err error) bool { return collection.MayHaveHappened(err) }

// AllocatedBy waits for a task of Allocate, and returns the ID and address of what it has allocated.
func (s *IPSpace) AllocatedBy(ctx context.Context, taskID string) (Allocation, error) {
	var failure error
	outcome, err := rest.Retry(ctx, func() (rest.Outcome, error) {
		outcome, err := s.gateway.session.Client.Outcome(ctx, taskID)
		if rest.IsTaskFailure(err) {
			failure, err = err, nil // Reading the task again would not change it.
		}
		return outcome, err
	})
	if err != nil || failure != nil {
		return Allocation{}, cmp.Or(err, failure)
	}
	var allocated []Allocation
	if json.Unmarshal([]byte(outcome.Result), &allocated) != nil || len(allocated) != 1 || !allocated[0].Address.IsValid() {
		return Allocation{}, rest.Errorf(rest.ErrRejected, "task %s does not name one allocated address, but says %s", taskID, rest.Excerpt([]byte(outcome.Result)))
	}
	return allocated[0], nil
}

// UpdateAllocation changes the usage and the description of an allocation. If edit fails, nothing is written.
func (s *IPSpace) UpdateAllocation(ctx context.Context, id string, edit func(*Allocation) error) error {
	return s.allocations().Update(ctx, id, edit)
}

// DeleteAllocation gives an Unused address back.
func (s *IPSpace) DeleteAllocation(ctx context.Context, id string) error {
	return s.allocations().Delete(ctx, id)
}
