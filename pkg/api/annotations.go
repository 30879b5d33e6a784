package api

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext"
)

// AnnotationWarnings describes the annotations of a Machine or Node that were meant for this provider, but have no effect.
func AnnotationWarnings(annotations map[string]string) []string {
	warnings := slices.Concat(unclearRepairAnnotations(annotations), misspeltAnnotation(annotations, AnnotationVMGone))
	text := annotations[AnnotationVMGone]
	if isBoolean := strings.EqualFold(text, "true") || strings.EqualFold(text, "false"); text != "" && !isBoolean {
		warnings = append(warnings, fmt.Sprintf("annotation %s holds %q, and only true counts", AnnotationVMGone, usertext.Truncate(text)))
	}
	if _, present := annotations[AnnotationPausedUntil]; present {
		warnings = append(warnings, fmt.Sprintf("annotation %s is ignored, since it counts only on a MachineClass", AnnotationPausedUntil))
	}
	return warnings
}

// unclearRepairAnnotations describes the annotations that may have been meant to switch repair off, but do not.
func unclearRepairAnnotations(annotations map[string]string) []string {
	warnings := misspeltAnnotation(annotations, AnnotationRepair)
	for _, key := range []string{AnnotationRepair, forkAutoRepair} {
		text := usertext.Trim(annotations[key])
		if _, err := usertext.Bool(text); err != nil && text != "" {
			warnings = append(warnings, fmt.Sprintf("annotation %s holds %q instead of true or false", key, usertext.Truncate(text)))
		}
	}
	return warnings
}

// misspeltAnnotation warns of each key that looks like the wanted one in both its prefix and its name.
// It says nothing if the wanted key is there too.
func misspeltAnnotation(annotations map[string]string, wanted string) (warnings []string) {
	if _, present := annotations[wanted]; present {
		return nil
	}
	wantedPrefix, wantedName, _ := strings.Cut(wanted, "/")
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		// The controller's own annotation /repairs is one letter away from /repair. It is told from a
		// misspelling by its value, which is a JSON object.
		if key == AnnotationRepairs && strings.HasPrefix(annotations[key], "{") {
			continue
		}
		if prefix, name, _ := strings.Cut(key, "/"); usertext.SameOrResembles(name, wantedName) && usertext.SameOrResembles(prefix, wantedPrefix) {
			warnings = append(warnings, fmt.Sprintf("annotation %q is ignored; did you mean %q?", usertext.Truncate(key), wanted))
		}
	}
	return warnings
}
