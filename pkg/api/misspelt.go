package api

import (
	"fmt"
	"maps"
	"slices"
	"strings"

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

// SecretWarnings describes the keys of a Secret that are ignored, although their author seems to count on them.
func SecretWarnings(data map[string][]byte) []string {
	d := secretDecoder{data: data}
	// The keys that a Secret cannot do without are reported as missing instead.
	unset := slices.DeleteFunc([]string{"apiToken", "caBundle", "insecure", "proxyURL"}, func(name string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(data)), func(typed string) bool { return strings.EqualFold(typed, name) })
	})
	warnings := nearMisses("the Secret", data, append(unset, UserDataKey)...)
	if d.text("apiToken") != "" && d.text("password", "fptcloudPassword") != "" {
		warnings = append(warnings, "secret.apiToken is set, so the password is ignored; remove one of them")
	}
	return warnings
}
