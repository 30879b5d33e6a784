package helm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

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
		Client:     confined(home, r.transport),
		Cache:      auth.NewCache(),
		Credential: auth.StaticCredential(home.Host, auth.Credential{Username: r.login.username, Password: r.login.password}),
	}
	return source, nil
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
