package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var kinds = []string{"MachineClass", "Secret", "Machine", "MachineDeployment"}

// checkType finds a slip in apiVersion or kind, with which one of our objects would pass for an unrelated one.
func checkType(apiVersion, kind string) error {
	group, ours := schema.FromAPIVersionAndKind(apiVersion, kind).Group, v1alpha1.SchemeGroupVersion.String()
	switch {
	case apiVersion != ours && slices.Contains(kinds, kind) && isNear(apiVersion, ours, 3):
		return fmt.Errorf("apiVersion %q must be spelt %s", apiVersion, ours)
	case group != "" && group != v1alpha1.GroupName, slices.Contains(kinds, kind):
		return nil
	case kind == "" && group != "":
		return errors.New("the object needs the key kind, in that spelling")
	}
	for _, meant := range kinds {
		if isNear(strings.TrimSpace(kind), meant, 2) {
			return fmt.Errorf("kind %q must be spelt %s", kind, meant)
		}
	}
	return nil
}

func isNear(typed, meant string, edits int) bool {
	return len(typed) <= len(meant)+edits && levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(meant)) <= edits
}
