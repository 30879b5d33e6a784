package rest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"k8s.io/klog/v2"
)

const (
	// requestTimeout is long enough to read a vApp of 128 VMs, for which VCD is slow.
	requestTimeout = time.Minute
	// maxReplyBytes is more than ten times the size of such a vApp.
	maxReplyBytes = 64 << 20
	// requestLogLevel is the verbosity at which each request is logged.
	requestLogLevel = 4

	requestIDHeader = "X-Vmware-Vcloud-Request-Id"
)

// connection carries every request of one client, including those that the SDK sends to log in.
type connection struct {
	origin    *url.URL
	transport http.RoundTripper
	throttle  *throttle
	meter     Meter
	logger    klog.Logger
	// secrets are removed from the text of replies before it goes into an error.
	secrets []string
}

func newConnection(factory *Factory, credentials Credentials) (*connection, error) {
	origin, err := url.Parse(credentials.URL + "/")
	if err != nil || origin.Host == "" {
		return nil, Errorf(ErrInvalid, "VCD's address is not a URL; correct the Secret's url")
	}
	transport := factory.options.Transport
	if transport == nil {
		if transport, err = newTransport(credentials, cap(factory.throttle.inFlight)); err != nil {
			return nil, err
		}
	}
	return &connection{
		origin:    origin,
		transport: transport,
		throttle:  factory.throttle,
		meter:     factory.options.Meter,
		logger:    klog.FromContext(factory.lifetime),
		secrets:   []string{credentials.Password, credentials.APIToken},
	}, nil
}

func newTransport(credentials Credentials, connections int) (*http.Transport, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(credentials.CABundle))

	proxy := http.ProxyFromEnvironment
	if credentials.ProxyURL != "" {
		address, err := url.Parse(credentials.ProxyURL)
		if err != nil {
			return nil, Errorf(ErrInvalid, "the proxy's address is not a URL; correct it in the Secret")
		}
		proxy = http.ProxyURL(address)
	}
	return &http.Transport{
		Proxy:       proxy,
		DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig: &tls.Config{
			RootCAs:            roots,
			MinVersion:         tls.VersionTLS12,
			InsecureSkipVerify: credentials.Insecure, //nolint:gosec // The Secret has to ask for this.
		},
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: connections,
		// This is less than the usual idle timeouts of load balancers, which drop connections silently.
		IdleConnTimeout: 45 * time.Second,
	}, nil
}

// reply is an HTTP response, read to its end.
type reply struct {
	status int
	header http.Header
	body   []byte
}

// exchange sends a request when the throttle lets it, and turns any reply but a success into an error.
//
// The request goes to the configured host, whichever host its URL names: the SDK takes the login's
// URL from a link, and credentials must not go elsewhere. For that reason no redirect is followed either.
func (c *connection) exchange(req *http.Request) (_ reply, failure error) {
	caller := req.Context()
	if err := c.throttle.acquire(caller); err != nil {
		return reply{}, err
	}
	defer c.throttle.release()

	ctx, cancel := context.WithTimeout(caller, requestTimeout)
	defer cancel()
	req = req.Clone(ctx)
	req.URL.Scheme, req.URL.Host, req.Host = c.origin.Scheme, c.origin.Host, c.origin.Host

	began := time.Now()
	defer func() { c.meter.Request(operationOf(req), resultOf(failure), time.Since(began)) }()
	response, err := c.roundTrip(req)
	// Headers and bodies hold credentials and user data, so neither is ever logged.
	c.logger.V(requestLogLevel).Info("VCD request", "method", req.Method, "path", req.URL.Path,
		"queryType", req.URL.Query().Get("type"), "status", response.status,
		"duration", time.Since(began).Round(time.Millisecond), "requestID", response.header.Get(requestIDHeader))

	switch {
	case err != nil && caller.Err() != nil:
		return reply{}, Wrap(context.Cause(caller), "%s %s got no answer from %s", req.Method, req.URL.Path, c.origin.Host)
	case err != nil && ctx.Err() != nil:
		return reply{}, Errorf(ErrUnavailable, "%s %s got no answer from %s within %s", req.Method, req.URL.Path, c.origin.Host, requestTimeout)
	case err != nil:
		return reply{}, c.connectionError(req, err)
	case response.status < 200 || response.status > 299:
		return reply{}, replyError(req, response, c.secrets)
	}
	return response, nil
}

var errReplyTooLarge = errors.New("the reply is larger than the limit of 64 MiB")

func (c *connection) roundTrip(req *http.Request) (reply, error) {
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = resp.Body.Close() }()

	response := reply{status: resp.StatusCode, header: resp.Header}
	response.body, err = io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes+1))
	if len(response.body) > maxReplyBytes {
		err = errReplyTooLarge
	}
	return response, err
}

func (c *connection) connectionError(req *http.Request, err error) error {
	var untrusted *tls.CertificateVerificationError
	switch {
	case errors.As(err, &untrusted):
		return Errorf(ErrInvalid, "the TLS certificate of %s is not trusted: %v; check the Secret's url, and put a private CA in its caBundle", c.origin.Host, untrusted.Err)
	case errors.Is(err, errReplyTooLarge):
		return Errorf(ErrRejected, "%s %s: %v", req.Method, req.URL.Path, err)
	}
	return Errorf(ErrUnavailable, "%s %s: connection to %s failed: %s", req.Method, req.URL.Path, c.origin.Host, Scrub(err.Error(), c.secrets...))
}
