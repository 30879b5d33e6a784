package api

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// AnnotationWarnings describes the annotations of a Machine or Node that were meant for this provider, but have no effect.
func AnnotationWarnings(annotations map[string]string) []string {
	warnings := slices.Concat(unclearRepairAnnotations(annotations), misspeltAnnotation(annotations, AnnotationVMGone))
	if text := annotations[AnnotationVMGone]; text != "" && !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") {
		warnings = append(warnings, fmt.Sprintf("annotation %s holds %q, and only true counts", AnnotationVMGone, shorten(text)))
	}
	if _, present := annotations[AnnotationPausedUntil]; present {
		warnings = append(warnings, fmt.Sprintf("annotation %s is ignored, since it counts only on a MachineClass", AnnotationPausedUntil))
	}
	return warnings
}

// unclearRepairAnnotations describes those that may have been meant to switch repair off, but do not.
func unclearRepairAnnotations(annotations map[string]string) []string {
	warnings := misspeltAnnotation(annotations, AnnotationRepair)
	for _, key := range []string{AnnotationRepair, forkAutoRepair} {
		text := tidy(annotations[key])
		if _, err := parseBool(text); err != nil && text != "" {
			warnings = append(warnings, fmt.Sprintf("annotation %s holds %q instead of true or false", key, shorten(text)))
		}
	}
	return warnings
}

// misspeltAnnotation warns of the keys that look like the wanted one, in its prefix or in its name, where that one is absent.
func misspeltAnnotation(annotations map[string]string, wanted string) (warnings []string) {
	if _, present := annotations[wanted]; present {
		return nil
	}
	like := func(typed, name string) bool { return strings.EqualFold(typed, name) || resembles(typed, name) }
	wantedPrefix, wantedName, _ := strings.Cut(wanted, "/")
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		// The controller's own record of repairs is an object, and is one letter away from the switch.
		if key == AnnotationRepairs && strings.HasPrefix(annotations[key], "{") {
			continue
		}
		if prefix, name, _ := strings.Cut(key, "/"); like(name, wantedName) && like(prefix, wantedPrefix) {
			warnings = append(warnings, fmt.Sprintf("annotation %q is ignored; did you mean %q?", shorten(key), wanted))
		}
	}
	return warnings
}
