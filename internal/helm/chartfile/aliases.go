package chartfile

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml"
)

// maxNesting is how deep archives of sub-charts may lie within each other.
const maxNesting = 8

// parsedOnLoad names the files that Helm parses as YAML when it loads a chart or a sub-chart.
var parsedOnLoad = []string{"Chart.yaml", "Chart.lock", "values.yaml", "requirements.yaml", "requirements.lock"}

// checkAliases refuses an archive whose YAML aliases would exhaust the memory, since Helm sets no bound on them.
func checkAliases(archive []byte, aliases *safeyaml.Budget, nesting int) error {
	if nesting == 0 {
		return errors.New("its sub-charts are nested too deeply")
	}
	files, err := loader.LoadArchiveFiles(bytes.NewReader(archive))
	if err != nil {
		return err
	}
	for _, file := range files {
		folder, name := path.Split(file.Name)
		amongSubCharts := path.Base(folder) == "charts"
		if !isChartFolder(folder) && !amongSubCharts {
			continue
		}
		switch {
		case slices.Contains(parsedOnLoad, name):
			err = aliases.Check(file.Data)
		case amongSubCharts && path.Ext(name) == ".tgz":
			err = checkAliases(file.Data, aliases, nesting-1)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	return nil
}

// isChartFolder reports whether a folder is the top of an archive, or that of an unpacked sub-chart.
func isChartFolder(folder string) bool {
	return folder == "" || path.Base(path.Dir(strings.TrimSuffix(folder, "/"))) == "charts"
}
