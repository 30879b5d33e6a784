package guest

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A guest reports on its boot in these keys. Images for Cluster API's VCD provider use the same ones.
const (
	phasePrefix   = "guestinfo.postcustomization."
	phaseSuffix   = ".status"
	scriptPrefix  = "guestinfo.post_customization_script_execution_"
	exitStatusKey = scriptPrefix + "status"
	reasonKey     = scriptPrefix + "failure_reason"
)

// These limits keep a report short enough for an Event.
const (
	maxPhases     = 10
	maxPhaseText  = 60
	maxStateText  = 200
	maxReasonText = 300
)

func isReportKey(key string) bool {
	return strings.HasPrefix(key, phasePrefix) || strings.HasPrefix(key, scriptPrefix)
}

// Report returns what the guest says: its phases as "name: state", and why its boot has failed, or "".
// A guest that says nothing has not failed, and neither has one whose phase is still running.
func Report(extraConfig map[string]string) (phases []string, failure string) {
	for _, key := range slices.Sorted(maps.Keys(extraConfig)) {
		phase, isPhase := strings.CutPrefix(key, phasePrefix)
		phase, isStatus := strings.CutSuffix(phase, phaseSuffix)
		if state := sanitize(extraConfig[key], maxStateText); isPhase && isStatus && state != "" && len(phases) < maxPhases {
			phases = append(phases, sanitize(phase, maxPhaseText)+": "+state)
		}
	}

	if status := sanitize(extraConfig[exitStatusKey], maxPhaseText); status != "" && status != "0" {
		failure = "exit status " + status
		if reason := sanitize(extraConfig[reasonKey], maxReasonText); reason != "" {
			failure += ": " + reason
		}
	}
	return phases, failure
}

// sanitize turns a guest's text into one short line without bootstrap tokens. The text cannot be trusted,
// since anyone with root on the node can write it.
func sanitize(text string, maxLength int) string {
	text = bootstrapToken.ReplaceAllString(strings.ToValidUTF8(text, "?"), "(redacted)")
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }), " "))
	if len(runes) > maxLength {
		return string(runes[:maxLength]) + "..."
	}
	return string(runes)
}

// bootstrapToken matches a bootstrap token, which the message of a failed join command may quote.
var bootstrapToken = regexp.MustCompile(`[a-z0-9]{6}\.[a-z0-9]{16}`)
