package rest

import (
	"cmp"
	"context"
	"net/http"
	"sync"

	"github.com/vmware/go-vcloud-director/v2/util"
)

// DefaultMaxInFlight and DefaultMaxPerSecond apply where Options leave those limits at zero.
const (
	DefaultMaxInFlight  = 32
	DefaultMaxPerSecond = 100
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

// Options configure the clients of one process. The zero value works.
type Options struct {
	UserAgent string
	// MaxInFlight caps the requests that are under way at once. MaxPerSecond caps their
	// rate, but allows a burst of twice that number. All clients share both limits.
	MaxInFlight, MaxPerSecond int
	// Meter may be nil.
	Meter Meter
	// Transport replaces the network, and with it the credentials' TLS and proxy settings.
	Transport http.RoundTripper
}

// silenceSDK stops the SDK from formatting every request and reply, user data included,
// which it does even though its log is switched off.
var silenceSDK = sync.OnceFunc(func() {
	util.LogHttpRequest, util.LogHttpResponse = false, false
})

// Factory makes clients that share one throttle and one Meter.
type Factory struct {
	// lifetime is the context of work that several callers share, such as a login.
	// That work must go on when one of them gives up.
	lifetime context.Context
	options  Options
	throttle *throttle
}

// NewFactory returns a Factory whose clients end their background work with ctx, and log to ctx's logger.
func NewFactory(ctx context.Context, options Options) *Factory {
	silenceSDK()
	if options.Meter == nil {
		options.Meter = noMeter{}
	}
	return &Factory{
		lifetime: ctx,
		options:  options,
		throttle: newThrottle(cmp.Or(options.MaxInFlight, DefaultMaxInFlight), cmp.Or(options.MaxPerSecond, DefaultMaxPerSecond)),
	}
}

// NewClient returns a client with a login of its own, which it makes on first use.
func (f *Factory) NewClient(credentials Credentials) (*Client, error) {
	conn, err := newConnection(f, credentials)
	if err != nil {
		return nil, err
	}
	client := &Client{factory: f, credentials: credentials, conn: conn}
	client.tasks = newPoller(client)
	return client, nil
}
