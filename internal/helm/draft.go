package helm

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml"
)

// draft is a revision that is about to be written.
type draft struct {
	chart    *chart.Chart
	values   Values
	crds     []*unstructured.Unstructured
	digest   string
	revision int
}

// prepare fetches the chart, and checks that it is the wanted one.
func prepare(ctx context.Context, r Release) (*draft, error) {
	archive, err := r.Source.fetch(ctx, r.Chart)
	if err != nil {
		return nil, err
	}
	d := &draft{}
	if d.chart, err = load(archive, r); err != nil {
		return nil, err
	}
	if d.values, err = plain(r.Values); err != nil {
		return nil, err
	}
	if d.crds, err = enabledCRDs(archive, d.values); err != nil {
		return nil, fmt.Errorf("read the chart's CRDs: %w", err)
	}
	d.digest, err = digest(r, archive)
	return d, err
}

func load(archive []byte, r Release) (*chart.Chart, error) {
	if err := checkAliases(archive, new(safeyaml.Budget), maxNesting); err != nil {
		return nil, fmt.Errorf("the archive is not a chart: %w", err)
	}
	ch, err := loader.LoadArchive(bytes.NewReader(archive))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the archive is not a chart: %w", err)
	case ch.Name() != r.Chart:
		return nil, fmt.Errorf("the archive holds the chart %s", ch.Name())
	case r.Source.Version != "" && !sameVersion(ch.Metadata.Version, r.Source.Version):
		return nil, fmt.Errorf("the archive holds version %s, not %s", ch.Metadata.Version, r.Source.Version)
	}
	return ch, action.CheckDependencies(ch, ch.Metadata.Dependencies)
}

// enabledCRDs leaves out the sub-charts that values switch off. It loads a chart of its own, since
// Helm finds that out by changing the chart, which does not bear being done twice.
func enabledCRDs(archive []byte, values Values) ([]*unstructured.Unstructured, error) {
	ch, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependenciesWithMerge(ch, values); err != nil {
		return nil, err
	}
	return crdsIn(ch)
}

func sameVersion(a, b string) bool { return strings.TrimPrefix(a, "v") == strings.TrimPrefix(b, "v") }
