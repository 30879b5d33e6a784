// Package redact keeps secrets out of the log.
package redact

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/klog/v2"
)

const redacted = "(redacted)"

var bootstrapToken = regexp.MustCompile(`^[a-z0-9]{6}\.[a-z0-9]{16}$`)

// Logs keeps secrets out of the log at any verbosity. MCM's library prints each bootstrap token from
// --v=4 on, and client-go prints whole Secrets from --v=8 on. Call Logs before anything logs concurrently.
func Logs() { klog.SetLogFilter(LogFilter{}) }

// LogFilter is the filter that Logs installs.
type LogFilter struct{}

// Filter replaces each argument that is a bootstrap token.
func (LogFilter) Filter(args []any) []any {
	args = slices.Clone(args)
	for i, arg := range args {
		if text, ok := arg.(string); ok && bootstrapToken.MatchString(text) {
			args[i] = redacted
		}
	}
	return args
}

// FilterF also rewords one misleading warning of MCM's library.
func (r LogFilter) FilterF(format string, args []any) (string, []any) {
	// The library warns of this for every Machine that joins by kubeadm, and for compressed user data.
	if strings.HasPrefix(format, "no bootstrap token placeholder found") {
		format = "The user data shows no placeholder for a bootstrap token; that is fine if the class has the key join, or if the placeholder is compressed or encoded"
	}
	return format, r.Filter(args)
}

// FilterS also replaces the bodies of requests and responses, which client-go logs under the key "body".
func (r LogFilter) FilterS(message string, keysAndValues []any) (string, []any) {
	keysAndValues = r.Filter(keysAndValues)
	for i := 0; i+1 < len(keysAndValues); i += 2 {
		if keysAndValues[i] == "body" {
			keysAndValues[i+1] = redacted
		}
	}
	return message, keysAndValues
}
