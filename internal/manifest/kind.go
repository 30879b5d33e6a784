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

// checkType finds a misspelt apiVersion or kind. Without it, one of our objects would be skipped as an unrelated one.
func checkType(apiVersion, kind string) error {
	mcmVersion := v1alpha1.SchemeGroupVersion.String()
	group := schema.FromAPIVersionAndKind(apiVersion, kind).Group
	isOurKind := slices.Contains(kinds, kind)
	isOtherGroup := group != "" && group != v1alpha1.GroupName
	switch {
	case isOurKind && apiVersion != mcmVersion && withinEdits(apiVersion, mcmVersion, 3):
		return fmt.Errorf("apiVersion %q must be spelt %s", apiVersion, mcmVersion)
	case isOurKind || isOtherGroup:
		return nil
	case kind == "" && group != "":
		return errors.New("the object needs the key kind, in that spelling")
	}
	for _, meant := range kinds {
		if withinEdits(strings.TrimSpace(kind), meant, 2) {
			return fmt.Errorf("kind %q must be spelt %s", kind, meant)
		}
	}
	return nil
}

func withinEdits(typed, meant string, edits int) bool {
	return len(typed) <= len(meant)+edits && levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(meant)) <= edits
}
