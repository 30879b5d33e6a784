package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// dialer connects to a member.
type dialer func(ctx context.Context, network, address string) (net.Conn, error)

// pools knows what VCD does not show of the pools: which members are up, and how busy they are.
type pools struct {
	dial dialer
	log  *slog.Logger

	mu      sync.Mutex
	members map[memberKey]*member
	// picks counts all choices, and so tells which member has waited longest for its turn.
	picks int
}

type memberKey struct{ poolID, target string }

// member is one address and port in one pool. pools.mu guards the fields that change.
type member struct {
	target string
	// pool is as it was last seen.
	pool                  vcdsim.Pool
	up                    bool
	connections, lastPick int

	stopMonitor context.CancelFunc
	// cut ends when the member's open connections must.
	cut     context.Context
	cutOpen context.CancelFunc
}

// follow starts monitoring the new members of the virtual services' pools, and lets go of those that have left.
func (p *pools) follow(ctx context.Context, loadBalancers []vcdsim.LoadBalancer, monitors *sync.WaitGroup) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := map[memberKey]*member{}
	for _, lb := range loadBalancers {
		for _, target := range lb.Pool.Targets {
			key := memberKey{lb.Pool.ID, target}
			m := cmp.Or(p.members[key], now[key])
			if m == nil {
				m = p.admit(ctx, target, monitors)
			}
			m.pool, now[key] = lb.Pool, m
		}
	}
	for key, m := range p.members {
		if now[key] == nil {
			m.leave()
		}
	}
	p.members = now
}

func (p *pools) admit(ctx context.Context, target string, monitors *sync.WaitGroup) *member {
	m := &member{target: target}
	m.cut, m.cutOpen = context.WithCancel(context.WithoutCancel(ctx)) //nolint:gosec // It is cancelled when the member has left its pool.
	ctx, m.stopMonitor = context.WithCancel(ctx)
	monitors.Go(func() { p.monitor(ctx, m) })
	return m
}

// leave gives the open connections the pool's graceful timeout, which is in minutes, and -1 for no end.
func (m *member) leave() {
	m.stopMonitor()
	if minutes := m.pool.GracefulTimeout; minutes >= 0 {
		time.AfterFunc(time.Duration(minutes)*time.Minute, m.cutOpen)
	}
}

// pick chooses among the members that are up, by the pool's algorithm.
func (p *pools) pick(pool vcdsim.Pool, client netip.Addr) (route, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var up []*member
	for _, target := range pool.Targets {
		if m := p.members[memberKey{pool.ID, target}]; m != nil && (m.up || len(pool.Monitors) == 0) {
			up = append(up, m)
		}
	}
	if len(up) == 0 {
		return route{}, errors.New("no member of the pool " + pool.Name + " is up")
	}

	chosen := slices.MinFunc(up, func(a, b *member) int {
		switch {
		case pool.Algorithm == "CONSISTENT_HASH" || pool.Persistence == "CLIENT_IP":
			return cmp.Compare(a.rankFor(client), b.rankFor(client))
		case pool.Algorithm == "ROUND_ROBIN":
			return cmp.Compare(a.lastPick, b.lastPick)
		default:
			return cmp.Or(cmp.Compare(a.connections, b.connections), cmp.Compare(a.lastPick, b.lastPick))
		}
	})
	p.picks++
	chosen.lastPick = p.picks
	chosen.connections++
	return route{target: chosen.target, cut: chosen.cut, done: func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		chosen.connections--
	}}, nil
}

// rankFor orders the members for one client, so that the client moves only if its member leaves or a better one comes.
func (m *member) rankFor(client netip.Addr) string {
	sum := sha256.Sum256([]byte(client.String() + " " + m.target))
	return string(sum[:])
}
