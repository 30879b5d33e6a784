// Package loadbalancer brings load balancers on an edge gateway's NSX Advanced Load Balancer to a wanted state.
// It knows no Kubernetes objects, so Services and endpoints share it. Start with ensure.go.
//
// Each port has a virtual service and a pool. As a rule the virtual services share the external address:
//
//	client ─▶ virtual service (203.0.113.7:443) ─▶ pool ─▶ members
//
// Where that does not do, a port also has a DNAT rule with a port profile, and its virtual service has an internal address:
//
//	client ─▶ firewall ─▶ DNAT rule (203.0.113.7:443) ─▶ virtual service (192.168.8.100:443) ─▶ pool ─▶ members
//
// All state is in VCD. Every object carries the cluster's mark with the load balancer's purpose and its port's part.
package loadbalancer

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/externalip"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

// listAge is how old a shared list may be. Our own changes drop it, so this only delays the repair of what others have changed.
const listAge = 20 * time.Second

// Manager manages one cluster's load balancers on one gateway. It is safe for concurrent use. Calls for one load
// balancer take turns, and those for different ones should run at once, so that the gateway never waits for a read.
type Manager struct {
	gateway   *edge.Gateway
	owner     owner.Owner
	settings  Settings
	addresses externalip.Addresses
	*memory
}

// memory keeps concurrent calls apart and saves requests. Nothing is lost with it.
type memory struct {
	mu sync.Mutex
	// locks holds a channel for each lock that is taken. It is closed when the lock is free again.
	locks map[subject]chan struct{}
	pools map[string]rememberedPool

	// nodes is what SetNodes was last given. It is nil until then.
	nodes []netip.Addr
	// ofAllNodes holds the load balancers whose members are all nodes.
	ofAllNodes map[subject]Members
	// nodeSetUsers counts the calls that may be about to name the node set in a pool.
	nodeSetUsers int
	// nodeSetRefused is when VCD last refused to let this user have the node set.
	nodeSetRefused time.Time
}

// subject is the part of a purpose that tells load balancers apart.
type subject struct {
	use owner.Use
	key string
}

func subjectOf(p owner.Purpose) subject { return subject{p.Use, p.Key} }

func (s subject) purpose() owner.Purpose { return owner.Purpose{Use: s.use, Key: s.key} }

// New returns a Manager. Keep it for as long as the process works with the gateway, and renew what it was given by With.
func New(gateway *edge.Gateway, o owner.Owner, settings Settings) *Manager {
	empty := &memory{locks: map[subject]chan struct{}{}, pools: map[string]rememberedPool{}, ofAllNodes: map[subject]Members{}}
	return (&Manager{memory: empty}).With(gateway, o, settings)
}

// With returns a Manager for a newer login, identity or settings. It shares the locks and the memory of this one.
func (m *Manager) With(gateway *edge.Gateway, o owner.Owner, settings Settings) *Manager {
	settings.InternalRange = settings.internalRange()
	return &Manager{gateway: gateway, owner: o, settings: settings, addresses: externalip.New(gateway, o), memory: m.memory}
}

// lock waits until no other call works on the purpose.
func (m *memory) lock(ctx context.Context, purpose owner.Purpose) (unlock func(), _ error) {
	s := subjectOf(purpose)
	for {
		m.mu.Lock()
		freed, taken := m.locks[s]
		if !taken {
			freed = make(chan struct{})
			m.locks[s] = freed
		}
		m.mu.Unlock()

		if !taken {
			return func() {
				m.remember(func() { delete(m.locks, s) })
				close(freed)
			}, nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for an earlier change of the same load balancer: %w", context.Cause(ctx))
		}
	}
}

// remember runs a function that reads or writes the memory.
func (m *memory) remember(access func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	access()
}
