// Package chartfile opens the archive of a chart and finds its CRDs. The archive may be anybody's, so the package
// bounds what its YAML can expand to before Helm parses it.
package chartfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm/source"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml"
)

// CRDKind is the kind of a CRD.
const CRDKind = "CustomResourceDefinition"

// Load opens an archive, and checks that it holds the chart of that name with all its dependencies. It checks the
// version too, unless that is empty.
func Load(archive []byte, name, version string) (*chart.Chart, error) {
	if err := checkAliases(archive, new(safeyaml.Budget), maxNesting); err != nil {
		return nil, fmt.Errorf("the archive is not a chart: %w", err)
	}
	ch, err := loader.LoadArchive(bytes.NewReader(archive))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the archive is not a chart: %w", err)
	case ch.Name() != name:
		return nil, fmt.Errorf("the archive holds the chart %s", ch.Name())
	case version != "" && !source.SameVersion(ch.Metadata.Version, version):
		return nil, fmt.Errorf("the archive holds version %s, not %s", ch.Metadata.Version, version)
	}
	return ch, action.CheckDependencies(ch, ch.Metadata.Dependencies)
}

// EnabledCRDs returns the CRDs of the chart and of those sub-charts that the values leave switched on. It opens the
// archive anew, because Helm finds the enabled sub-charts by changing the chart, and that must not happen twice to the
// copy that is installed.
func EnabledCRDs(archive []byte, values map[string]any) ([]*unstructured.Unstructured, error) {
	ch, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependenciesWithMerge(ch, values); err != nil {
		return nil, err
	}
	return CRDs(ch)
}

// CRDs returns the objects in the crds folders of a chart and of its sub-charts. The chart may be that of anybody's
// release in the target cluster, so this bounds how far its YAML aliases expand.
func CRDs(ch *chart.Chart) ([]*unstructured.Unstructured, error) {
	var crds []*unstructured.Unstructured
	var aliases safeyaml.Budget
	for _, file := range ch.CRDObjects() {
		documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(file.File.Data)))
		for {
			document, err := documents.Read()
			if errors.Is(err, io.EOF) {
				break
			}
			if err == nil {
				err = aliases.Check(document)
			}
			crd := &unstructured.Unstructured{}
			if err == nil {
				err = yaml.Unmarshal(document, &crd.Object)
			}
			switch {
			case err != nil:
				return crds, fmt.Errorf("%s: %w", file.Filename, err)
			case crd.GetKind() == CRDKind:
				crds = append(crds, crd)
			case len(crd.Object) > 0:
				return crds, fmt.Errorf("%s holds something other than a CRD", file.Filename)
			}
		}
	}
	return crds, nil
}
