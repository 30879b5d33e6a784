// Package spi is the provider's view of VMware Cloud Director (VCD), in types
// of its own. It is the only package that talks to VCD.
//
// Callers share one login, task poller and listing per credential, and one
// queue per vApp. Exported methods retry what is worth retrying, look before
// they resend a change, and return errors that match one of the Err values.
package spi

import (
	"context"
	"sync"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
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
	lifetime context.Context
	factory  *rest.Factory
	queues   queues

	mu      sync.Mutex
	clients map[Credentials]*Client
}

// NewPool returns a Pool whose background work ends with ctx, and which logs to ctx's logger.
func NewPool(ctx context.Context, options Options) *Pool {
	return &Pool{lifetime: ctx, factory: rest.NewFactory(ctx, options), clients: map[Credentials]*Client{}}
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
