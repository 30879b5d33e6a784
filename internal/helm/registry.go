package helm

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
	"oras.land/oras-go/v2"
	orascontent "oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
)

// registry is a folder in an OCI registry. Helm's client for it would read Docker's credential files.
type registry struct {
	address   *url.URL
	login     login
	transport http.RoundTripper
	plainHTTP bool
}

func (r registry) fetch(ctx context.Context, chart, version string) ([]byte, error) {
	source, err := r.open(chart)
	if err != nil {
		return nil, err
	}
	tag := strings.ReplaceAll(version, "+", "_") // As Helm pushes it, since a tag cannot hold a plus.
	_, body, err := oras.FetchBytes(ctx, source, tag, oras.DefaultFetchBytesOptions)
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
	return orascontent.FetchAll(ctx, source, layer) // It verifies size and digest.
}

func (r registry) open(chart string) (*remote.Repository, error) {
	source, err := remote.NewRepository(path.Join(r.address.Host, r.address.Path, chart))
	if err != nil {
		return nil, err
	}
	home := &url.URL{Scheme: "https", Host: source.Reference.Host()}
	if source.PlainHTTP = r.plainHTTP; r.plainHTTP {
		home.Scheme = "http"
	}
	source.Client = &auth.Client{
		Client:     authenticating(home, r.transport),
		Cache:      auth.NewCache(),
		Credential: auth.StaticCredential(home.Host, auth.Credential{Username: r.login.username, Password: r.login.password}),
	}
	return source, nil
}

// bearerRealm finds the address of the token service in a registry's challenge.
var bearerRealm = regexp.MustCompile(`(?i)^bearer\s(?:.*[\s,])?realm\s*=\s*"([^"]+)"`)

// authenticating returns a confined client with one exception. Docker Hub and GitLab issue tokens
// on another host, so credentials may go to the realm that home names: over TLS, and not by a redirect.
func authenticating(home *url.URL, transport http.RoundTripper) *http.Client {
	var named atomic.Pointer[url.URL]
	strict := confined(home, transport).Transport
	return &http.Client{Transport: roundTripper(func(request *http.Request) (*http.Response, error) {
		to, redirected := request.URL, request.Response != nil
		if realm := named.Load(); realm != nil && !redirected && to.Scheme == "https" && origin(to) == origin(realm) && to.Path == realm.Path {
			return transport.RoundTrip(request)
		}
		response, err := strict.RoundTrip(request)
		if err == nil && response.StatusCode == http.StatusUnauthorized && origin(to) == origin(home) {
			named.Store(realmOf(response))
		}
		return response, err
	})}
}

// realmOf returns nil if the challenge names no token service.
func realmOf(challenge *http.Response) *url.URL {
	match := bearerRealm.FindStringSubmatch(challenge.Header.Get("WWW-Authenticate"))
	if match == nil {
		return nil
	}
	realm, _ := url.Parse(match[1]) // ORAS reports a bad one.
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
