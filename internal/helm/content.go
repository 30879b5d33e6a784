package helm

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"sync"

	"helm.sh/helm/v3/pkg/chart"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm/chartfile"
)

// maxRecordSize bounds what the Secret of a release may unpack to.
const maxRecordSize = 64 << 20

// content is what can be learnt of a revision only by decoding its Secret. It is empty if Helm did not write the
// Secret.
type content struct {
	chart, version string
	// crds names those in the chart's crds folder. Helm does not record sub-charts.
	crds []string
}

// contents caches content by the UID of the Secret, since a revision never changes its chart. The zero value is ready
// for use.
type contents struct {
	mu    sync.Mutex
	byUID map[types.UID]content
}

func (c *contents) get(uid types.UID) (content, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, known := c.byUID[uid]
	return found, known
}

func (c *contents) put(uid types.UID, found content) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byUID == nil {
		c.byUID = map[types.UID]content{}
	}
	c.byUID[uid] = found
}

func (c *contents) keepOnly(uids sets.Set[types.UID]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.byUID, func(uid types.UID, _ content) bool { return !uids.Has(uid) })
}

// listWithContent returns all releases of the cluster, the live ones with their content.
func (c *Client) listWithContent(ctx context.Context) (all []*history, err error) {
	// If a Secret has gone since the listing, a newer revision may have replaced it, so list again.
	err = retry.OnError(retry.DefaultRetry, apierrors.IsNotFound, func() error {
		if all, err = c.list(ctx); err != nil {
			return err
		}
		return c.fill(ctx, all)
	})
	return all, err
}

func (c *Client) fill(ctx context.Context, all []*history) (err error) {
	seen := sets.New[types.UID]()
	for _, h := range all {
		if !h.live() {
			continue
		}
		if h.content, err = c.contentOf(ctx, h); err != nil {
			return fmt.Errorf("read release %s: %w", h, err)
		}
		seen.Insert(h.latest().uid)
	}
	c.contents.keepOnly(seen)
	return nil
}

func (c *Client) contentOf(ctx context.Context, h *history) (content, error) {
	if found, known := c.contents.get(h.latest().uid); known {
		return found, nil
	}
	secret, err := c.kube.CoreV1().Secrets(h.Namespace).Get(ctx, h.latest().secret, metav1.GetOptions{})
	if err != nil {
		return content{}, err
	}
	found := decode(secret.Data["release"])
	c.contents.put(secret.UID, found)
	return found, nil
}

// decode reads Helm's record: JSON, zipped and in base64. Helm's own reader panics on a broken one.
func decode(data []byte) content {
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(data)))
	if err != nil {
		return content{}
	}
	var record struct {
		Chart struct {
			Metadata chart.Metadata
			Files    []chart.File
		}
	}
	if err := json.NewDecoder(io.LimitReader(unzipped, maxRecordSize)).Decode(&record); err != nil {
		return content{}
	}
	found := content{chart: record.Chart.Metadata.Name, version: record.Chart.Metadata.Version}
	recorded := &chart.Chart{Metadata: &record.Chart.Metadata}
	for _, file := range record.Chart.Files {
		recorded.Files = append(recorded.Files, &file)
	}
	crds, _ := chartfile.CRDs(recorded) // A bad file in somebody else's chart must not stop our releases.
	for _, crd := range crds {
		found.crds = append(found.crds, crd.GetName())
	}
	return found
}
