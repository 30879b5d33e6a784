// Package proxy is an HTTP proxy that remembers what went through it.
package proxy

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"sync"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/loopback"
)

// Dial connects to a server. The proxy reaches only what its Dial does.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// Request is something that a client has asked of the proxy. A CONNECT has no path.
type Request struct{ Method, Host, Path string }

// Proxy forwards plain HTTP, and tunnels everything else.
type Proxy struct {
	// URL is where clients find it. Whoever serves the proxy sets it.
	URL string

	dial    Dial
	forward *httputil.ReverseProxy

	mu       sync.Mutex
	requests []Request
}

// New returns a proxy that connects by dial.
func New(dial Dial) *Proxy {
	return &Proxy{dial: dial, forward: &httputil.ReverseProxy{
		Rewrite:      func(*httputil.ProxyRequest) {}, // A request to a proxy already has the whole URL.
		Transport:    &http.Transport{DialContext: dial, DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { unreachable(w, err) },
	}}
}

// Requests returns those since the last Reset, oldest first, whether they succeeded or not.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// Reset forgets the requests so far.
func (p *Proxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = nil
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	p.requests = append(p.requests, Request{Method: r.Method, Host: r.URL.Host, Path: r.URL.Path})
	p.mu.Unlock()

	if r.Method == http.MethodConnect {
		p.tunnel(w, r)
	} else {
		p.forward.ServeHTTP(w, r)
	}
}

func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	server, err := p.dial(r.Context(), "tcp", r.URL.Host)
	if err != nil {
		unreachable(w, err)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		unreachable(w, err)
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n") // If the client has gone, Splice ends at once.
	loopback.Splice(r.Context(), client, server)
}

func unreachable(w http.ResponseWriter, err error) { http.Error(w, err.Error(), http.StatusBadGateway) }
