package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml"
)

// maxIndexSize leaves room for the largest public repositories.
const maxIndexSize = 48 << 20

// repository is a chart repository: an index.yaml, and the archives that it points to.
type repository struct {
	address   *url.URL
	login     Login
	transport http.RoundTripper
}

type indexEntry struct {
	Version string
	Digest  string
	URLs    []string
}

func (r repository) fetch(ctx context.Context, chart, version string) ([]byte, error) {
	indexURL := r.address.JoinPath("index.yaml")
	index, err := r.get(ctx, indexURL, maxIndexSize)
	if err != nil {
		return nil, err
	}
	entry, err := lookUp(index, chart, version)
	if err != nil {
		return nil, err
	}
	archiveURL, err := indexURL.Parse(entry.URLs[0])
	if err != nil {
		return nil, errors.New("the index has no valid address for that version of the chart")
	}
	archive, err := r.get(ctx, archiveURL, maxArchiveSize)
	if err != nil {
		return nil, err
	}
	// An index need not give a digest.
	if want := strings.TrimPrefix(entry.Digest, "sha256:"); want != "" && !strings.EqualFold(want, fmt.Sprintf("%x", sha256.Sum256(archive))) {
		return nil, errors.New("the archive does not match the digest in the index")
	}
	return archive, nil
}

func lookUp(data []byte, chart, version string) (indexEntry, error) {
	var index struct{ Entries map[string][]indexEntry }
	top, err := safeyaml.Parse(data)
	if errors.Is(err, safeyaml.ErrExpansion) {
		return indexEntry{}, fmt.Errorf("index.yaml: %w", err)
	}
	if err != nil || top.Decode(&index) != nil || index.Entries == nil {
		return indexEntry{}, errors.New("index.yaml is not the index of a chart repository")
	}
	entries := index.Entries[chart]
	for _, entry := range entries {
		if SameVersion(entry.Version, version) && len(entry.URLs) > 0 {
			return entry, nil
		}
	}
	if len(entries) == 0 {
		return indexEntry{}, errors.New("the index has no such chart")
	}
	return indexEntry{}, fmt.Errorf("the index has no such version; choose one that it lists, such as %s", entries[0].Version)
}

func (r repository) get(ctx context.Context, address *url.URL, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	if r.login != (Login{}) {
		request.SetBasicAuth(r.login.Username, r.login.Password)
	}
	client := &http.Client{Transport: confinedTransport{r.address, r.transport}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()

	file := path.Base(address.Path)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers HTTP %d %s for %s",
			response.Request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode), file)
	}
	return readAtMost(response.Body, limit, file)
}
