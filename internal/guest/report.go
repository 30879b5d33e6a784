package guest

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// The keys in which a guest reports on its boot, as images for Cluster API's VCD provider do.
const (
	phasePrefix   = "guestinfo.postcustomization."
	phaseSuffix   = ".status"
	scriptPrefix  = "guestinfo.post_customization_script_execution_"
	exitStatusKey = scriptPrefix + "status"
	reasonKey     = scriptPrefix + "failure_reason"
)

const (
	maxPhases     = 10
	maxPhaseText  = 60
	maxStateText  = 200
	maxReasonText = 300
)

func isReportKey(key string) bool {
	return strings.HasPrefix(key, phasePrefix) || strings.HasPrefix(key, scriptPrefix)
}

// Report returns what the guest says: its phases as "name: state", and why its
// boot has failed, or "". Silence is no failure, and nor is a phase that has not ended.
func Report(extraConfig map[string]string) (phases []string, failure string) {
	for _, key := range slices.Sorted(maps.Keys(extraConfig)) {
		phase, isPhase := strings.CutPrefix(key, phasePrefix)
		phase, isStatus := strings.CutSuffix(phase, phaseSuffix)
		if state := clean(extraConfig[key], maxStateText); isPhase && isStatus && state != "" && len(phases) < maxPhases {
			phases = append(phases, clean(phase, maxPhaseText)+": "+state)
		}
	}

	if status := clean(extraConfig[exitStatusKey], maxPhaseText); status != "" && status != "0" {
		failure = "exit status " + status
		if reason := clean(extraConfig[reasonKey], maxReasonText); reason != "" {
			failure += ": " + reason
		}
	}
	return phases, failure
}

// clean makes a guest's text one short line. Anyone with root on the node can write it.
func clean(text string, most int) string {
	text = bootstrapToken.ReplaceAllString(strings.ToValidUTF8(text, "?"), "(redacted)")
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }), " "))
	if len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return string(runes)
}

// bootstrapToken is what a failed join command would give away.
var bootstrapToken = regexp.MustCompile(`[a-z0-9]{6}\.[a-z0-9]{16}`)
