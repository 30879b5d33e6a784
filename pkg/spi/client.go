package spi

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/clonequeue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/vapplock"
)

// lookupTTL is how long the meaning of a name is trusted. A template can be
// replaced under its name, so it must not be long.
const lookupTTL = readcache.Retention

// Client is one user's access to one VCD. It is safe for concurrent use.
type Client struct {
	pool          *Pool
	rest          *rest.Client
	lastHandedOut time.Time // guarded by the pool's mutex

	cloner     *clonequeue.Cloner[*pendingClone]
	operations vapplock.Operations

	vdcIDs          readcache.Cache[string, string]
	vdcs            readcache.Cache[string, *VDC]
	networks        readcache.Cache[string, *Network]
	policies        readcache.Cache[string, []*ComputePolicy]
	catalogs        readcache.Cache[catalogKey, *Catalog]
	templates       readcache.Cache[templateKey, *Template]
	templateGuests  readcache.Cache[string, *TemplateGuest]
	vApps           readcache.Cache[Place, *VApp]
	listings        readcache.Cache[listingKey, []ListedVM]
	locations       readcache.Cache[string, map[string]Location]
	recentVMs       readcache.Cache[string, *VM]
	storageProfiles readcache.Cache[string, *types.VdcStorageProfile]
	addressQuotas   readcache.Cache[string, Quota]
	deleted         recentlyDeleted

	// vAppIDs maps a Place to the ID last found there, which saves a read of its VDC.
	vAppIDs sync.Map
	// leaseAsked holds the IDs of vApps for which no expiry has been requested.
	leaseAsked sync.Map
	// hostsWithheld is set once VCD has kept the ESXi hosts from this user, so that a tenant asks only once.
	hostsWithheld atomic.Bool
}

func newClient(pool *Pool, credentials Credentials) (*Client, error) {
	client, err := pool.factory.NewClient(credentials)
	if err != nil {
		return nil, err
	}
	c := &Client{pool: pool, rest: client, vApps: readcache.Cache[Place, *VApp]{Transient: true}}
	c.cloner = clonequeue.NewCloner(pool.cloneQueues, c.cloneBatch)
	return c, nil
}

// ForgetLookups drops what the client remembers about names, for when VCD has
// refused something that a name stood for.
func (c *Client) ForgetLookups() {
	c.vdcIDs.ForgetAll()
	c.vdcs.ForgetAll()
	c.networks.ForgetAll()
	c.policies.ForgetAll()
	c.catalogs.ForgetAll()
	c.templates.ForgetAll()
	c.templateGuests.ForgetAll()
}

// The kinds of error, by what the caller should do. Match them with errors.Is.
var (
	// ErrUnavailable means that VCD failed or could not be reached for longer than is retried here.
	ErrUnavailable = rest.ErrUnavailable
	// ErrUnauthenticated means that VCD refuses the credentials.
	ErrUnauthenticated = rest.ErrUnauthenticated
	// ErrForbidden means that an entity is gone, or hidden from this user, or that a right is
	// missing. VCD answers all three alike, so it never proves absence.
	ErrForbidden = rest.ErrForbidden
	// ErrExhausted means that a quota, an address pool, a vApp or the hosts are full.
	ErrExhausted = rest.ErrExhausted
	// ErrInvalid means that the caller's input must change, such as a name that matches nothing.
	ErrInvalid = rest.ErrInvalid
	// ErrRejected means that VCD refused for another reason, which the message gives.
	ErrRejected = rest.ErrRejected
	// ErrTooLate means that a clone was not started, since it could not have ended in time.
	ErrTooLate = rest.ErrTooLate
)

type (
	// Credentials say which VCD to reach, how, and as whom.
	Credentials = rest.Credentials
	// Options configure a Pool. The zero value works.
	Options = rest.Options
	// Meter is told of every request, task and login, so that it can keep metrics.
	Meter = rest.Meter
	// Result is "ok", "cancelled", or a word for the kind of an error.
	Result = rest.Result
	// User is who VCD takes a login to be.
	User = rest.User
)

const (
	// DefaultMaxInFlight and DefaultMaxPerSecond are the caps that zero Options stand for.
	DefaultMaxInFlight  = rest.DefaultMaxInFlight
	DefaultMaxPerSecond = rest.DefaultMaxPerSecond

	// idleClientTTL lets go of credentials that have been rotated away.
	idleClientTTL = 2 * time.Hour
)

// Pool hands out one Client per credential.
type Pool struct {
	// lifetime bounds work that is shared by several callers, and so must not
	// end with the context of any one of them.
	lifetime    context.Context
	factory     *rest.Factory
	vAppLocks   vapplock.Locks[*VApp]
	cloneQueues *clonequeue.Queues[*pendingClone]

	mu      sync.Mutex
	clients map[Credentials]*Client
}

// NewPool returns a Pool whose background work ends with ctx, and which logs to ctx's logger.
func NewPool(ctx context.Context, options Options) *Pool {
	pool := &Pool{lifetime: ctx, factory: rest.NewFactory(ctx, options), clients: map[Credentials]*Client{}}
	pool.cloneQueues = clonequeue.NewQueues[*pendingClone](ctx, pool.vAppLocks.Lock)
	return pool
}

// Client returns the client for the credentials. It logs in on first use.
func (p *Pool) Client(credentials Credentials) (*Client, error) {
	p.mu.Lock()
	defer p.mu.Unlock()

	for key, client := range p.clients {
		if key != credentials && time.Since(client.lastHandedOut) > idleClientTTL {
			delete(p.clients, key)
		}
	}
	client, ok := p.clients[credentials]
	if !ok {
		var err error
		if client, err = newClient(p, credentials); err != nil {
			return nil, err
		}
		p.clients[credentials] = client
	}
	client.lastHandedOut = time.Now()
	return client, nil
}
