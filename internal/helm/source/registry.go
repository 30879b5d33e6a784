package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync/atomic"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	helmregistry "helm.sh/helm/v3/pkg/registry"
	oras "oras.land/oras-go/v2"
	orascontent "oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
)

// registry is a folder in an OCI registry. Helm's client for registries is not used, because it would read Docker's
// credential files.
type registry struct {
	address   *url.URL
	login     Login
	transport http.RoundTripper
	plainHTTP bool
}

func (r registry) fetch(ctx context.Context, chart, version string) ([]byte, error) {
	charts, err := r.open(chart)
	if err != nil {
		return nil, err
	}
	tag := strings.ReplaceAll(version, "+", "_") // A tag cannot hold a plus, so Helm pushes it as an underscore.
	_, body, err := oras.FetchBytes(ctx, charts, tag, oras.DefaultFetchBytesOptions)
	if err != nil {
		return nil, err
	}
	layer, err := chartLayer(body)
	if err != nil {
		return nil, err
	}
	if layer.Size > maxArchiveSize {
		return nil, tooLarge("the archive", maxArchiveSize)
	}
	return orascontent.FetchAll(ctx, charts, layer) // FetchAll verifies the size and the digest.
}

func (r registry) open(chart string) (*remote.Repository, error) {
	charts, err := remote.NewRepository(path.Join(r.address.Host, r.address.Path, chart))
	if err != nil {
		return nil, err
	}
	home := &url.URL{Scheme: "https", Host: charts.Reference.Host()}
	charts.PlainHTTP = r.plainHTTP
	if r.plainHTTP {
		home.Scheme = "http"
	}
	charts.Client = &auth.Client{
		Client:     &http.Client{Transport: &registryTransport{confinedTransport: confinedTransport{home, r.transport}}},
		Cache:      auth.NewCache(),
		Credential: auth.StaticCredential(home.Host, auth.Credential{Username: r.login.Username, Password: r.login.Password}),
	}
	return charts, nil
}

// bearerRealm finds the address of the token service in a registry's challenge.
var bearerRealm = regexp.MustCompile(`(?i)^bearer\s(?:.*[\s,])?realm\s*=\s*"([^"]+)"`)

// registryTransport is a confinedTransport with one exception. Docker Hub and GitLab issue tokens on another
// host, so credentials may also go to the token service that home names: over TLS, and not by a redirect.
type registryTransport struct {
	confinedTransport
	tokenService atomic.Pointer[url.URL]
}

func (t *registryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	to, redirected, service := request.URL, request.Response != nil, t.tokenService.Load()
	asksForToken := service != nil && origin(to) == origin(service) && to.Path == service.Path
	if asksForToken && to.Scheme == "https" && !redirected {
		return t.next.RoundTrip(request)
	}
	response, err := t.confinedTransport.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized && origin(to) == origin(t.home) {
		t.tokenService.Store(realmOf(response))
	}
	return response, err
}

// realmOf returns the token service that a registry's challenge names, or nil.
func realmOf(challenge *http.Response) *url.URL {
	match := bearerRealm.FindStringSubmatch(challenge.Header.Get("WWW-Authenticate"))
	if match == nil {
		return nil
	}
	realm, _ := url.Parse(match[1]) // If it is no URL, ORAS reports that when it reads the challenge.
	return realm
}

func chartLayer(body []byte) (ocispec.Descriptor, error) {
	var manifest ocispec.Manifest
	if err := json.Unmarshal(body, &manifest); err != nil {
		return ocispec.Descriptor{}, fmt.Errorf("read the manifest: %w", err)
	}
	for _, layer := range manifest.Layers {
		if layer.MediaType == helmregistry.ChartLayerMediaType || layer.MediaType == helmregistry.LegacyChartLayerMediaType {
			return layer, nil
		}
	}
	return ocispec.Descriptor{}, errors.New("that tag is not a Helm chart")
}
