package api

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext"
)

// misspeltKeys warns of each key that looks like a known one, unless the known one is there too.
// It is meant for maps that other programs write to as well, where an unknown key as such is no mistake.
func misspeltKeys[K ~string, V any](where string, given map[K]V, known ...string) (warnings []string) {
	for _, name := range known {
		if _, present := given[K(name)]; present {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(given)) {
			typed := string(key)
			if !slices.Contains(known, typed) && usertext.SameOrResembles(typed, name) {
				warnings = append(warnings, fmt.Sprintf("%s has the unknown key %q, which is ignored; did you mean %q?", where, usertext.Truncate(typed), name))
			}
		}
	}
	return warnings
}

// misspeltInClass warns of misspelt keys in the annotations and the node template of a class.
// The API server takes any key in those two maps.
func misspeltInClass(class *v1alpha1.MachineClass) []string {
	warnings := misspeltAnnotation(class.Annotations, AnnotationPausedUntil)
	if class.NodeTemplate != nil {
		warnings = append(warnings, misspeltKeys("nodeTemplate.capacity", class.NodeTemplate.Capacity, "cpu", "gpu", "memory", "ephemeral-storage")...)
	}
	return warnings
}

// nearestKey guesses which key was meant. It prefers a key that is one letter away, then one that begins
// with the typed word or that other tools call by it, and then the one that is the fewest edits away.
func nearestKey(typed string, keys []key) string {
	typed = strings.ToLower(usertext.Truncate(typed))
	distance := func(k key) int {
		known := strings.ToLower(k.name)
		edits := levenshtein.ComputeDistance(typed, known)
		switch {
		case edits == 1:
			return 0
		case k.otherToolsWord != "" && strings.Contains(typed, k.otherToolsWord):
			return 1
		case strings.HasPrefix(known, typed):
			return 1
		case strings.Contains(known, typed) || strings.Contains(typed, known):
			return min(edits, 3)
		}
		return edits
	}
	visible := slices.DeleteFunc(slices.Clone(keys), func(k key) bool { return k.hidden })
	return slices.MinFunc(visible, func(a, b key) int { return distance(a) - distance(b) }).name
}
