package edge

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/collection"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/turns"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

const (
	root = "/cloudapi/1.0.0"
	// networkPageSize is the largest page of org VDC networks that VCD allows.
	networkPageSize = 32
	// settingsAge is how long we rely on what only a provider changes, such as a gateway's ranges.
	settingsAge = readcache.Retention
)

// Gateways finds gateways, and holds the queue and the shared lists of each. A process needs exactly one.
type Gateways struct {
	lifetime context.Context

	gatewayIDs, networkGatewayIDs collection.Reads[string]
	descriptions                  collection.Reads[Description]

	mu       sync.Mutex
	gateways map[string]*gatewayState
	ipSpaces map[string]*ipSpaceState
}

// NewGateways returns a Gateways whose background work ends with lifetime.
func NewGateways(lifetime context.Context) *Gateways {
	return &Gateways{lifetime: lifetime, gateways: map[string]*gatewayState{}, ipSpaces: map[string]*ipSpaceState{}}
}

func (all *Gateways) session(client *rest.Client, q *turns.Queue) collection.Session {
	return collection.Session{Lifetime: all.lifetime, Client: client, Queue: q}
}

// stateOf returns the entry of one of the maps of Gateways, and adds it if need be.
func stateOf[State any](all *Gateways, states map[string]*State, id string) *State {
	all.mu.Lock()
	defer all.mu.Unlock()
	if states[id] == nil {
		states[id] = new(State)
	}
	return states[id]
}

// ByName returns the gateway that has the name, URN or ID. It looks in the whole org, since a gateway may belong to a VDC group.
func (all *Gateways) ByName(ctx context.Context, client *rest.Client, name string) (*Gateway, error) {
	id, err := all.gatewayIDs.Get(ctx, all.session(client, nil), name, settingsAge, func(ctx context.Context) (string, error) {
		found, err := pick[ownedEntity](ctx, client, rest.Get(root+"/edgeGateways"), "edge gateway", name)
		return found.ID, err
	})
	if err != nil {
		return nil, rest.Wrap(err, "find edge gateway %q", name)
	}
	return all.byURN(ctx, client, id)
}

// All returns every gateway that the user can see.
func (all *Gateways) All(ctx context.Context, client *rest.Client) (gateways []*Gateway, _ error) {
	listed, err := rest.Retry(ctx, func() ([]Ref, error) { return rest.Values[Ref](ctx, client, rest.Get(root+"/edgeGateways")) })
	if err != nil {
		return nil, rest.Wrap(err, "list the edge gateways")
	}
	for _, entry := range listed {
		gateway, err := all.byURN(ctx, client, entry.ID)
		if err != nil {
			return nil, err
		}
		gateways = append(gateways, gateway)
	}
	return gateways, nil
}

// OfNetwork returns the gateway that routes an org VDC network, which is given by its name, URN or ID.
// It returns an ErrInvalid if the network is not routed.
func (all *Gateways) OfNetwork(ctx context.Context, client *rest.Client, network string) (*Gateway, error) {
	id, err := all.networkGatewayIDs.Get(ctx, all.session(client, nil), network, settingsAge, func(ctx context.Context) (string, error) {
		request := rest.Get(root + "/orgVdcNetworks")
		request.PageSize = networkPageSize
		found, err := pick[routedNetwork](ctx, client, request, "org VDC network", network)
		if err == nil && found.Connection.Router.ID == "" {
			err = rest.Errorf(rest.ErrInvalid, "network %q is not connected to an edge gateway; use a routed network", found.Name)
		}
		return found.Connection.Router.ID, err
	})
	if err != nil {
		return nil, rest.Wrap(err, "find the edge gateway of network %q", network)
	}
	return all.byURN(ctx, client, id)
}

func (all *Gateways) byURN(ctx context.Context, client *rest.Client, id string) (*Gateway, error) {
	description, err := all.descriptions.Get(ctx, all.session(client, nil), id, settingsAge, func(ctx context.Context) (Description, error) {
		return readDescription(ctx, client, id)
	})
	if err != nil {
		// The gateway may have been replaced by another of its name.
		all.gatewayIDs.Forget()
		all.networkGatewayIDs.Forget()
		return nil, rest.Wrap(err, "read edge gateway %s", id)
	}
	state := stateOf(all, all.gateways, id)
	return &Gateway{Description: description, all: all, state: state, session: all.session(client, &state.queue)}, nil
}

// ownedEntity is what a gateway and a network have in common.
type ownedEntity struct {
	Ref
	Owner Ref `json:"ownerRef"`
}

func (e ownedEntity) reference() lookup.Reference {
	return lookup.Reference{Name: e.Name, HREF: e.ID, Detail: "in " + e.Owner.Name}
}

type routedNetwork struct {
	ownedEntity
	Connection struct {
		Router Ref `json:"routerRef"`
	} `json:"connection"`
}

// pick returns the entry of a list that a user means by a name or an ID.
func pick[T interface{ reference() lookup.Reference }](ctx context.Context, client *rest.Client, list rest.Request, kind, name string) (T, error) {
	var none T
	entries, err := rest.Values[T](ctx, client, list)
	if err != nil {
		return none, err
	}
	var candidates []lookup.Reference
	for _, entry := range entries {
		candidates = append(candidates, entry.reference())
	}
	picked, err := lookup.Pick(kind, name, candidates)
	if err != nil {
		return none, err
	}
	return entries[slices.Index(candidates, picked)], nil
}

// filtered returns a request for the entries of a list that meet all the conditions.
func filtered(path string, conditions ...string) rest.Request {
	request := rest.Get(path)
	request.Query = url.Values{"filter": {strings.Join(conditions, ";")}}
	return request
}
