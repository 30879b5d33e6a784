// Package spi is the provider's view of VMware Cloud Director (VCD), in types
// of its own. It is the only package that talks to VCD.
//
// Callers share one login, task poller and listing per credential, and one
// queue per vApp. Exported methods retry what is worth retrying, look before
// they resend a change, and return errors that match one of the Err values.
package spi

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/vmware/go-vcloud-director/v2/util"
)

const (
	// DefaultMaxInFlight and DefaultMaxPerSecond are the caps that zero Options stand for.
	DefaultMaxInFlight  = 32
	DefaultMaxPerSecond = 100

	// idleClientTTL lets go of credentials that have been rotated away.
	idleClientTTL = 2 * time.Hour
)

// Credentials say which VCD to reach, how, and as whom.
type Credentials struct {
	// URL is "https://host[:port]". No request goes anywhere else.
	URL string
	Org string

	// APIToken, if set, is used instead of Username and Password.
	Username string
	Password string
	APIToken string

	// CABundle holds PEM certificates to trust beside the system's.
	CABundle string
	Insecure bool
	// ProxyURL overrides the proxy named by the environment.
	ProxyURL string
}

// Options configure a Pool. The zero value works.
type Options struct {
	UserAgent string
	// MaxInFlight caps the requests under way at once, and MaxPerSecond their
	// rate, of which two seconds' worth may come in a burst. All clients share both.
	MaxInFlight, MaxPerSecond int
	// Meter may be nil.
	Meter Meter
	// Transport replaces the network, and with it the credentials' TLS and proxy settings.
	Transport http.RoundTripper
}

// Pool hands out one Client per credential.
type Pool struct {
	// lifetime bounds work that is shared by several callers, and so must not
	// end with the context of any one of them.
	lifetime context.Context
	options  Options
	throttle *throttle
	queues   queues

	mu      sync.Mutex
	clients map[Credentials]*Client
}

// silenceSDK stops the SDK from rendering each body, user data included, for a
// log that is switched off.
var silenceSDK = sync.OnceFunc(func() {
	util.LogHttpRequest, util.LogHttpResponse = false, false
})

// NewPool returns a Pool whose background work ends with ctx, and which logs to ctx's logger.
func NewPool(ctx context.Context, options Options) *Pool {
	silenceSDK()
	if options.Meter == nil {
		options.Meter = noMeter{}
	}
	return &Pool{
		lifetime: ctx,
		options:  options,
		throttle: newThrottle(cmp.Or(options.MaxInFlight, DefaultMaxInFlight), cmp.Or(options.MaxPerSecond, DefaultMaxPerSecond)),
		clients:  map[Credentials]*Client{},
	}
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
