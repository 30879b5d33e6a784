package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"runtime"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

const (
	requestTimeout = time.Minute
	// hookTimeout bounds the wait for each hook of a chart.
	hookTimeout = 5 * time.Minute
	// maxPendingAge is how long somebody's helm command may keep our release pending before we take it to have crashed.
	// Helm's default timeout is five minutes for each step.
	maxPendingAge = 15 * time.Minute

	// A large chart takes hundreds of requests, and client-go's default is five a second.
	defaultQPS   = 50
	defaultBurst = 100
)

// Client manages releases in one cluster. It is safe for concurrent use, and makes one change at a time.
type Client struct {
	// config carries its credentials in its Transport, so that all operations share connections.
	config   *rest.Config
	kube     kubernetes.Interface
	metadata metadata.Interface
	contents contents
	// turn is a lock that can be waited for with a context. It is held for as long as an operation runs, even one whose
	// caller has given up.
	turn chan struct{}

	hookTimeout, maxPendingAge time.Duration
}

// New returns a Client that reaches the cluster by config alone. It sends no request.
func New(config *rest.Config) (*Client, error) {
	if config == nil || config.Host == "" {
		return nil, errors.New("no API server is given for Helm")
	}
	muteHelm()
	c := &Client{turn: make(chan struct{}, 1), hookTimeout: hookTimeout, maxPendingAge: maxPendingAge}
	if err := c.connect(config); err != nil {
		return nil, fmt.Errorf("set up Helm's client: %w", err)
	}
	return c, nil
}

func (c *Client) connect(given *rest.Config) error {
	server, _, err := rest.DefaultServerUrlFor(given)
	if err != nil {
		return err
	}
	transport, err := rest.TransportFor(given)
	if err != nil {
		return err
	}
	c.config = &rest.Config{
		Host:           server.String(),
		Transport:      transport,
		UserAgent:      given.UserAgent,
		QPS:            cmp.Or(given.QPS, defaultQPS),
		Burst:          cmp.Or(given.Burst, defaultBurst),
		Timeout:        cmp.Or(given.Timeout, requestTimeout),
		WarningHandler: rest.NoWarnings{}, // The API server's warnings may quote secret values.
	}
	if c.kube, err = kubernetes.NewForConfig(c.config); err != nil {
		return err
	}
	c.metadata, err = metadata.NewForConfig(c.config)
	return err
}

// exclusively runs work once no other operation is running, and returns when work or ctx ends. Helm cannot be
// interrupted while it renders a chart, so work may outlive the call. It then keeps the lock until it is over.
func exclusively[T any](ctx context.Context, c *Client, work func(context.Context) (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	var none T
	select {
	case c.turn <- struct{}{}:
	case <-ctx.Done():
		return none, ctx.Err()
	}

	done := make(chan outcome, 1)
	go func() {
		var o outcome
		defer func() {
			// No caller can recover from a panic in this goroutine, and a bad chart must not end the controller.
			if cause := recover(); cause != nil {
				o.err = fmt.Errorf("panic in Helm: %v", cause)
			}
			<-c.turn
			done <- o
		}()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		o.value, o.err = work(ctx)
	}()

	select {
	case o := <-done:
		if o.err != nil && ctx.Err() != nil {
			return o.value, ctx.Err() // Helm turns some errors into text, which would hide that ctx has ended.
		}
		return o.value, o.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// configUntil returns a config whose requests all end with ctx. That is the only way to stop Helm, which sends its
// requests without a context.
func (c *Client) configUntil(ctx context.Context) *rest.Config {
	config := rest.CopyConfig(c.config)
	config.Transport = roundTripper(func(request *http.Request) (*http.Response, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		either, cancel := context.WithCancel(request.Context())
		context.AfterFunc(ctx, cancel)
		return c.config.Transport.RoundTrip(request.WithContext(either))
	})
	return config
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// muteHelm drops what Helm prints through the standard logger. No setting turns that off, and it quotes the user's
// values where they do not fit the chart's, which may reveal secrets. Everybody else's lines pass as before.
func muteHelm() {
	if _, muted := log.Writer().(withoutHelm); !muted {
		log.SetOutput(withoutHelm{log.Writer()})
	}
}

type withoutHelm struct{ io.Writer }

func (w withoutHelm) Write(line []byte) (int, error) {
	if calledByHelm() {
		return len(line), nil
	}
	return w.Writer.Write(line)
}

func calledByHelm() bool {
	var callers [8]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	for {
		frame, more := frames.Next()
		if strings.HasPrefix(frame.Function, "helm.sh/helm/") {
			return true
		}
		if !more {
			return false
		}
	}
}
