package edge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/collection"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/turns"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// Gateway is an edge gateway as one login sees it. It is safe for concurrent use. Get it from Gateways
// for each piece of work: that costs no request as a rule, and keeps its Description up to date.
type Gateway struct {
	Description

	all     *Gateways
	state   *gatewayState
	session collection.Session
}

// gatewayState is what all who use one gateway in this process share.
type gatewayState struct {
	queue  turns.Queue
	claims claims

	pools           shared[PoolSummary, Pool]
	virtualServices shared[VirtualService, VirtualService]
	portProfiles    shared[PortProfile, PortProfile]
	ipSets          shared[IPSet, IPSet]

	nat            collection.Reads[natRules]
	unseenNAT      collection.Unseen
	firewall       collection.Reads[Firewall]
	unseenFirewall collection.Unseen
	// unseenOthers is for ObjectsOn.
	unseenOthers collection.Unseen

	usedAddresses collection.Reads[[]UsedAddress]
	loadBalancer  collection.Reads[LoadBalancer]
	engineGroups  collection.Reads[[]EngineGroup]
	certificates  collection.Reads[Ref]
	ipSpaceIDs    collection.Reads[ipSpaceIDs]
}

// shared holds the reads of one kind of object.
type shared[Listed, Full any] struct {
	list    collection.Reads[[]Listed]
	objects collection.Reads[Full]
	unseen  collection.Unseen
}

func (s *shared[Listed, Full]) forget() {
	s.list.Forget()
	s.objects.Forget()
}

// sharedList returns a list of the gateway that VCD pages by number.
func sharedList[T any](ctx context.Context, g *Gateway, reads *collection.Reads[[]T], maxAge time.Duration, what string, request rest.Request) ([]T, error) {
	all, err := reads.Get(ctx, g.session, "", maxAge, func(ctx context.Context) ([]T, error) {
		return rest.Values[T](ctx, g.session.Client, request)
	})
	return all, rest.Wrap(err, "list the %s of edge gateway %q", what, g.Name)
}

// sharedObject returns one object of a collection.
func sharedObject[Listed collection.Object, Full any](ctx context.Context, c collection.Collection[Listed, Full], reads *collection.Reads[Full], id string, maxAge time.Duration) (Full, error) {
	object, err := reads.Get(ctx, c.Session, id, maxAge, func(ctx context.Context) (Full, error) { return c.Read(ctx, id) })
	return object, rest.Wrap(err, "read %s %s", c.Kind, id)
}

// infallible adapts an edit that cannot fail.
func infallible[T any](edit func(*T)) func(*T) error {
	return func(object *T) error {
		edit(object)
		return nil
	}
}

// Ref names an entity. Its ID is a URN.
type Ref struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
}

// Ref returns a reference to the gateway.
func (g *Gateway) Ref() Ref { return Ref{ID: g.ID, Name: g.Name} }

// Client returns the login with which the gateway was found.
func (g *Gateway) Client() *rest.Client { return g.session.Client }

func (g *Gateway) path(below string) string { return root + "/edgeGateways/" + g.ID + below }

// Urgent returns the same gateway, but its changes go ahead of those that wait. It is for taking a member out.
func (g *Gateway) Urgent() *Gateway {
	urgent := *g
	urgent.session.Urgent = true
	return &urgent
}

// Status says whether NSX has put an object into effect. That can happen some time after its task has ended.
type Status string

// VCD has further states, all of which mean that NSX is still at work.
const (
	Realized          Status = "REALIZED"
	RealizationFailed Status = "REALIZATION_FAILED"
)

// settled is also true of a status that VCD leaves out, since waiting would teach nothing.
func (s Status) settled() bool { return s == Realized || s == RealizationFailed || s == "" }

// realizationTimeout is how long an Await method waits at most, so that a person learns of an object that is stuck.
const realizationTimeout = 5 * time.Minute

// ErrRealizationFailed means that NSX has given up on an object. Waiting does not help, but the object can be changed or deleted.
var ErrRealizationFailed = fmt.Errorf("NSX has failed to realize it: %w", rest.ErrRejected)

// errUnlisted means that an object which is waited for is not in its list.
var errUnlisted = rest.Errorf(rest.ErrForbidden, "VCD no longer lists it")

// awaitRealized polls a shared list.
func awaitRealized(ctx context.Context, what string, look func(maxAge time.Duration) (Status, error)) error {
	var status Status
	// The first look may be at the list with which a create has ended.
	err := collection.Poll(ctx, time.Now().Add(realizationTimeout), time.Second, func(maxAge time.Duration) (_ bool, err error) {
		status, err = look(maxAge)
		return status.settled(), err
	})
	switch {
	case err != nil && status != "" && errors.Is(err, context.Cause(ctx)):
		err = rest.Wrap(err, "it is still %s", status)
	case err == nil && status == RealizationFailed:
		err = ErrRealizationFailed
	case err == nil && !status.settled():
		err = rest.Errorf(rest.ErrUnavailable, "it is still %s after %s; ask VCD's provider to look at NSX", rest.Scrub(string(status)), realizationTimeout)
	}
	return rest.Wrap(err, "wait for %s", what)
}

// awaitObject waits for one entry of a collection's list to be realized.
func awaitObject[Listed collection.Object, Full any](ctx context.Context, c collection.Collection[Listed, Full], id string, statusOf func(Listed) Status) error {
	return awaitRealized(ctx, c.Kind+" "+id, func(maxAge time.Duration) (Status, error) {
		all, err := c.List(ctx, maxAge)
		if err != nil {
			return "", err
		}
		i := slices.IndexFunc(all, func(o Listed) bool { return o.Identity().ID == id })
		if i < 0 {
			return "", errUnlisted
		}
		return statusOf(all[i]), nil
	})
}

// Meta is what all objects of a gateway have. VCD chooses the ID.
type Meta struct {
	ID          string `json:"id,omitempty"`
	Name        string `json:"name"`
	Description string `json:"description"`
}

// Identity returns the same fields for package collection.
func (m Meta) Identity() collection.Identity { return collection.Identity(m) }

// Ref returns a reference to the object.
func (m Meta) Ref() Ref { return Ref{ID: m.ID, Name: m.Name} }
