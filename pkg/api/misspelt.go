package api

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
)

// nearMisses warns of the keys that look like one of the known ones, where that one is absent.
// It is for maps that others write to as well, and in which an unknown key is therefore no mistake.
func nearMisses[K ~string, V any](where string, given map[K]V, known ...string) (warnings []string) {
	for _, name := range known {
		if _, present := given[K(name)]; present {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(given)) {
			typed := string(key)
			if !slices.Contains(known, typed) && (strings.EqualFold(typed, name) || resembles(typed, name)) {
				warnings = append(warnings, fmt.Sprintf("%s has the unknown key %q, which is ignored; did you mean %q?", where, shorten(typed), name))
			}
		}
	}
	return warnings
}

// misspeltInClass looks at the maps of a class, whose keys the API server does not check.
func misspeltInClass(class *v1alpha1.MachineClass) []string {
	warnings := misspeltAnnotation(class.Annotations, AnnotationPausedUntil)
	if class.NodeTemplate != nil {
		warnings = append(warnings, nearMisses("nodeTemplate.capacity", class.NodeTemplate.Capacity, "cpu", "gpu", "memory", "ephemeral-storage")...)
	}
	return warnings
}

// nearestKey guesses the key that was meant: a slip of the finger first, then
// a part of a key or another tool's word for it, then the fewest edits.
func nearestKey(typed string, keys []key) string {
	typed = strings.ToLower(shorten(typed))
	distance := func(k key) int {
		known := strings.ToLower(k.name)
		edits := levenshtein.ComputeDistance(typed, known)
		switch {
		case edits == 1:
			return 0
		case k.mistakenFor != "" && strings.Contains(typed, k.mistakenFor):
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

// resembles reports whether typed looks like a misspelling of name.
func resembles(typed, name string) bool {
	edits := levenshtein.ComputeDistance(strings.ToLower(shorten(typed)), strings.ToLower(name))
	return edits > 0 && edits <= len(name)/3
}
