// Package source gets the archive of a chart from a file, a chart repository or an OCI registry. It sends credentials
// only to the host that they are meant for.
package source

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
)

// Source says where a chart comes from.
type Source struct {
	// Repository is an http(s):// chart repository, or the oci:// folder that holds the chart.
	Repository string
	// Archive is the path of a .tgz, which is used instead of Repository.
	Archive string
	// Version is exact, but for a leading "v". An Archive needs none.
	Version string
	// Username and Password go to the scheme, host and port of Repository, and nowhere else.
	Username, Password string
	// CABundle is PEM, trusted beside the system's roots.
	CABundle string
	// ProxyURL overrides the environment's proxy.
	ProxyURL string
	// PlainHTTP reaches an OCI registry without TLS.
	PlainHTTP bool
}

const (
	downloadTimeout = 3 * time.Minute
	// maxArchiveSize is generous: a release must fit into a Secret of one mebibyte.
	maxArchiveSize = 16 << 20
)

// Login holds the credentials for a repository.
type Login struct{ Username, Password string }

// Fetch returns the chart's archive. It does not use Helm's downloaders, which take no context and write files.
func (s Source) Fetch(ctx context.Context, chart string) ([]byte, error) {
	if s.Archive != "" {
		return s.ReadArchive()
	}
	address, login, err := s.Address()
	if err != nil {
		return nil, err
	}
	if s.Version == "" {
		return nil, errors.New("a chart from a repository needs a version")
	}
	transport, err := s.transport()
	if err != nil {
		return nil, err
	}
	defer transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()

	fetch := repository{address, login, transport}.fetch
	if address.Scheme == "oci" {
		fetch = registry{address, login, transport, s.PlainHTTP}.fetch
	}
	archive, err := fetch(ctx, chart, s.Version)
	if err != nil {
		return nil, fmt.Errorf("download version %s from %s: %w", s.Version, address, err)
	}
	return archive, nil
}

// ReadArchive returns the content of the local archive, or nil if the source is a repository.
func (s Source) ReadArchive() ([]byte, error) {
	if s.Archive == "" {
		return nil, nil
	}
	file, err := os.Open(s.Archive)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readAtMost(file, maxArchiveSize, s.Archive)
}

// Address returns the repository's URL without credentials, and the credentials, which may have been written into the
// URL.
func (s Source) Address() (*url.URL, Login, error) {
	credentials := Login{s.Username, s.Password}
	address, err := url.Parse(strings.TrimRight(s.Repository, "/"))
	if err != nil || address.Host == "" || !slices.Contains([]string{"http", "https", "oci"}, address.Scheme) {
		return nil, credentials, errors.New("the repository must be an http://, https:// or oci:// address")
	}
	if credentials == (Login{}) {
		credentials.Username = address.User.Username()
		credentials.Password, _ = address.User.Password()
	}
	address.User = nil
	return address, credentials, nil
}

func (s Source) transport() (*http.Transport, error) {
	transport := &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
		TLSHandshakeTimeout:   15 * time.Second,
		ResponseHeaderTimeout: time.Minute,
		// Some servers declare a .tgz as gzip-encoded, and Go would then unpack it.
		DisableCompression: true,
	}
	if s.ProxyURL != "" {
		proxy, err := url.Parse(s.ProxyURL)
		if err != nil || proxy.Host == "" {
			return nil, errors.New("the proxy must be an address such as http://host:3128")
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	if s.CABundle != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM([]byte(s.CABundle)) {
			return nil, errors.New("the CA bundle holds no PEM certificate")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	return transport, nil
}

// confinedTransport drops credentials on the way to any origin but home. An index, a
// redirect or a registry's challenge may point anywhere.
type confinedTransport struct {
	home *url.URL
	next http.RoundTripper
}

func (t confinedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if origin(request.URL) != origin(t.home) {
		request = request.Clone(request.Context())
		request.Header.Del("Authorization")
		request.Header.Del("Referer")
	}
	return t.next.RoundTrip(request)
}

// origin returns the scheme, host and port of an address, in a form that can be compared.
func origin(address *url.URL) string {
	port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
	return address.Scheme + "://" + net.JoinHostPort(strings.ToLower(address.Hostname()), port)
}

func readAtMost(reader io.Reader, limit int64, what string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(reader, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge(what, limit)
	}
	return data, err
}

func tooLarge(what string, limit int64) error {
	return fmt.Errorf("%s is larger than %d MiB", what, limit>>20)
}

// SameVersion reports whether two versions are the same but for a leading "v".
func SameVersion(a, b string) bool { return strings.TrimPrefix(a, "v") == strings.TrimPrefix(b, "v") }
