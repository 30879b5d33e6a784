package rest

import (
	"cmp"
	"context"
	"net/http"
	"sync"

	"github.com/vmware/go-vcloud-director/v2/util"
)

// DefaultMaxInFlight and DefaultMaxPerSecond are the caps that zero Options stand for.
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

// silenceSDK stops the SDK from rendering each body, user data included, for a
// log that is switched off.
var silenceSDK = sync.OnceFunc(func() {
	util.LogHttpRequest, util.LogHttpResponse = false, false
})

// Factory makes clients that share one throttle and one Meter.
type Factory struct {
	// lifetime bounds work that is shared by several callers, and so must not
	// end with the context of any one of them.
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
	wire, err := newWire(f, credentials)
	if err != nil {
		return nil, err
	}
	return &Client{factory: f, credentials: credentials, wire: wire}, nil
}
