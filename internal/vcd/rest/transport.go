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
	// requestTimeout allows for a vApp of 128 VMs, which VCD is slow to render.
	requestTimeout = time.Minute
	// maxReplyBytes is more than ten times the size of that vApp.
	maxReplyBytes = 64 << 20
	// requestLogLevel is the verbosity at which each request gets a line.
	requestLogLevel = 4

	requestIDHeader = "X-Vmware-Vcloud-Request-Id"
)

// wire carries every request of one credential, the SDK's login included.
type wire struct {
	origin    *url.URL
	transport http.RoundTripper
	throttle  *throttle
	meter     Meter
	logger    klog.Logger
	// secrets are removed from whatever the other side says.
	secrets []string
}

func newWire(factory *Factory, credentials Credentials) (*wire, error) {
	origin, err := url.Parse(credentials.URL + "/")
	if err != nil || origin.Host == "" {
		return nil, Errorf(ErrInvalid, "VCD's address is not a URL")
	}
	transport := factory.options.Transport
	if transport == nil {
		if transport, err = newTransport(credentials, cap(factory.throttle.inFlight)); err != nil {
			return nil, err
		}
	}
	return &wire{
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
			return nil, Errorf(ErrInvalid, "the proxy's address is not a URL")
		}
		proxy = http.ProxyURL(address)
	}
	return &http.Transport{
		Proxy:       proxy,
		DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig: &tls.Config{
			RootCAs:            roots,
			MinVersion:         tls.VersionTLS12,
			InsecureSkipVerify: credentials.Insecure, //nolint:gosec // Only where the Secret asks for it.
		},
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: connections,
		// Below the usual idle timeouts of load balancers, which drop connections silently.
		IdleConnTimeout: 45 * time.Second,
	}, nil
}

// fetch returns the body of a successful reply.
func (w *wire) fetch(req *http.Request) ([]byte, error) {
	answer, err := w.exchange(req)
	return answer.body, err
}

// reply is an HTTP response, read to its end.
type reply struct {
	status int
	header http.Header
	body   []byte
}

// exchange sends a request to the configured host, whichever host it names:
// the SDK takes the login's from a link. Redirects are not followed either.
func (w *wire) exchange(req *http.Request) (_ reply, failure error) {
	caller := req.Context()
	if err := w.throttle.enter(caller); err != nil {
		return reply{}, err
	}
	defer w.throttle.leave()

	ctx, cancel := context.WithTimeout(caller, requestTimeout)
	defer cancel()
	req = req.Clone(ctx)
	req.URL.Scheme, req.URL.Host, req.Host = w.origin.Scheme, w.origin.Host, w.origin.Host

	began := time.Now()
	defer func() { w.meter.Request(operationOf(req), resultOf(failure), time.Since(began)) }()
	answer, err := w.roundTrip(req)
	// Headers and bodies hold credentials and user data, so neither is ever logged.
	w.logger.V(requestLogLevel).Info("VCD request", "method", req.Method, "path", req.URL.Path,
		"queryType", req.URL.Query().Get("type"), "status", answer.status,
		"duration", time.Since(began).Round(time.Millisecond), "requestID", answer.header.Get(requestIDHeader))

	switch {
	case err != nil && caller.Err() != nil:
		return reply{}, Wrap(context.Cause(caller), "%s %s got no answer from %s", req.Method, req.URL.Path, w.origin.Host)
	case err != nil && ctx.Err() != nil:
		return reply{}, Errorf(ErrUnavailable, "%s %s got no answer from %s within %s", req.Method, req.URL.Path, w.origin.Host, requestTimeout)
	case err != nil:
		return reply{}, w.networkFault(req, err)
	case answer.status < 200 || answer.status > 299:
		return reply{}, replyFault(req, answer, w.secrets)
	}
	return answer, nil
}

var errReplyTooLarge = errors.New("the reply is larger than the limit of 64 MiB")

func (w *wire) roundTrip(req *http.Request) (reply, error) {
	resp, err := w.transport.RoundTrip(req)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = resp.Body.Close() }()

	answer := reply{status: resp.StatusCode, header: resp.Header}
	answer.body, err = io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes+1))
	if len(answer.body) > maxReplyBytes {
		err = errReplyTooLarge
	}
	return answer, err
}

func (w *wire) networkFault(req *http.Request, err error) error {
	var untrusted *tls.CertificateVerificationError
	switch {
	case errors.As(err, &untrusted):
		return Errorf(ErrInvalid, "the TLS certificate of %s is not trusted: %v; check the Secret's url, and put a private CA in its caBundle", w.origin.Host, untrusted.Err)
	case errors.Is(err, errReplyTooLarge):
		return Errorf(ErrRejected, "%s %s: %v", req.Method, req.URL.Path, err)
	}
	return Errorf(ErrUnavailable, "%s %s: connection to %s failed: %s", req.Method, req.URL.Path, w.origin.Host, Scrub(err.Error(), w.secrets...))
}
