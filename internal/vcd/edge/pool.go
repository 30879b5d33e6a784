package edge

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/collection"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// MaxMembers is how many members a pool can list.
const MaxMembers = 100

// PoolSummary is what the list of pools shows of one. It lacks the members.
type PoolSummary struct {
	Meta
	Status           Status `json:"status"`
	Enabled          bool   `json:"enabled"`
	MemberCount      int    `json:"memberCount"`
	UpMemberCount    int    `json:"upMemberCount"`
	ActiveMonitoring bool   `json:"activeMonitoringEnabled"`
	// MemberGroupType is empty for a pool that lists its members.
	MemberGroupType string `json:"memberGroupType"`
	VirtualServices []Ref  `json:"virtualServiceRefs"`
}

// Pool is the servers behind a virtual service. Its zeros are sent, since VCD would replace a missing value by a default.
type Pool struct {
	Meta
	Status  Status `json:"status,omitempty"`
	Gateway Ref    `json:"gatewayRef"`
	Enabled bool   `json:"enabled"`
	// Algorithm is such as ROUND_ROBIN or LEAST_CONNECTIONS.
	Algorithm string `json:"algorithm,omitempty"`
	// DefaultPort is the port of the members of a MemberGroup.
	DefaultPort int `json:"defaultPort,omitempty"`
	// GracefulTimeout is how many minutes a disabled member keeps its connections. With -1 it keeps them for ever.
	GracefulTimeout   int             `json:"gracefulTimeoutPeriod"`
	PassiveMonitoring bool            `json:"passiveMonitoringEnabled"`
	HealthMonitors    []HealthMonitor `json:"healthMonitors,omitempty"`
	Persistence       *Persistence    `json:"persistenceProfile,omitempty"`
	// Members is ignored if MemberGroup, which names an IP set, is not nil. See HasMemberGroups.
	Members     []Member `json:"members,omitzero"`
	MemberGroup *Ref     `json:"memberGroupRef,omitempty"`
}

// Member is one server of a pool.
type Member struct {
	Address string `json:"ipAddress"`
	Port    int    `json:"port,omitempty"`
	// Ratio is the member's weight. VCD takes 1 if it is zero.
	Ratio   int  `json:"ratio,omitempty"`
	Enabled bool `json:"enabled"`
}

// HealthMonitor probes each member at the member's own port.
type HealthMonitor struct {
	// Type is TCP, UDP, HTTP, HTTPS or PING.
	Type string `json:"type"`
	// Name is chosen by VCD.
	Name string `json:"name,omitempty"`
}

// Persistence keeps a client on one member.
type Persistence struct {
	// Type is such as CLIENT_IP.
	Type  string `json:"type"`
	Name  string `json:"name,omitempty"`
	Value string `json:"value,omitempty"`
}

func (g *Gateway) pools() collection.Collection[PoolSummary, Pool] {
	s := &g.state.pools
	return collection.Collection[PoolSummary, Pool]{
		Session: g.session, Kind: "pool", Path: root + "/loadBalancer/pools", List: g.Pools, Unseen: &s.unseen, Forget: s.forget,
	}
}

// HasMemberGroups reports whether a pool can name an IP set as its members, which it can from VCD 10.4.1 on.
func (g *Gateway) HasMemberGroups(ctx context.Context) (bool, error) {
	_, offered, err := g.offers(ctx, "37.1")
	return offered, err
}

// offers is Client.Offers with retries.
func (g *Gateway) offers(ctx context.Context, apiVersion string) (toRequest string, offered bool, err error) {
	err = rest.RetryVoid(ctx, func() (err error) {
		toRequest, offered, err = g.session.Client.Offers(ctx, apiVersion)
		return err
	})
	return toRequest, offered, err
}

// Pools lists the gateway's pools.
func (g *Gateway) Pools(ctx context.Context, maxAge time.Duration) ([]PoolSummary, error) {
	return sharedList(ctx, g, &g.state.pools.list, maxAge, "pools", rest.Get(g.path("/loadBalancer/poolSummaries")))
}

// Pool reads a pool with its members.
func (g *Gateway) Pool(ctx context.Context, id string, maxAge time.Duration) (Pool, error) {
	return sharedObject(ctx, g.pools(), &g.state.pools.objects, id, maxAge)
}

// CreatePool makes a pool on this gateway.
func (g *Gateway) CreatePool(ctx context.Context, pool Pool) (PoolSummary, error) {
	pool.Gateway = g.Ref()
	if pool.MemberGroup != nil {
		pool.Members = nil
	}
	return g.pools().Create(ctx, pool.Identity(), pool)
}

// UpdatePool changes a pool.
func (g *Gateway) UpdatePool(ctx context.Context, id string, edit func(*Pool)) error {
	return g.pools().Update(ctx, id, infallible(func(pool *Pool) {
		before := *pool
		pool.Members, pool.HealthMonitors = slices.Clone(pool.Members), slices.Clone(pool.HealthMonitors)
		pool.Persistence, pool.MemberGroup = clonePointer(pool.Persistence), clonePointer(pool.MemberGroup)
		edit(pool)

		if pool.MemberGroup != nil || (len(pool.Members) == 0 && len(before.Members) == 0) {
			pool.Members = before.Members
		}
		// VCD may show the members of a group, but takes no pool that has both. And where
		// the last member goes, the list must be sent empty, or VCD may keep the old one.
		if !reflect.DeepEqual(*pool, before) && (pool.MemberGroup != nil || len(pool.Members) == 0) {
			pool.Members = []Member{}
		}
	}))
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

// DeletePool deletes a pool that no virtual service uses.
func (g *Gateway) DeletePool(ctx context.Context, id string) error { return g.pools().Delete(ctx, id) }

// AwaitPool waits until a pool is realized.
func (g *Gateway) AwaitPool(ctx context.Context, id string) error {
	return awaitObject(ctx, g.pools(), id, func(p PoolSummary) Status { return p.Status })
}
