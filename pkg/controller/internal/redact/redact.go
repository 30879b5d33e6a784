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

// Logs keeps secrets out of the log at any verbosity. The library prints
// each bootstrap token from 4 on, and client-go whole Secrets from 8 on. It must
// be called before anything logs concurrently.
func Logs() { klog.SetLogFilter(LogFilter{}) }

// LogFilter is the filter that Logs installs.
type LogFilter struct{}

func (LogFilter) Filter(args []any) []any {
	args = slices.Clone(args)
	for i, arg := range args {
		if text, ok := arg.(string); ok && bootstrapToken.MatchString(text) {
			args[i] = redacted
		}
	}
	return args
}

func (r LogFilter) FilterF(format string, args []any) (string, []any) {
	// The library says so of every Machine that joins by kubeadm, and of compressed user data.
	if strings.HasPrefix(format, "no bootstrap token placeholder found") {
		format = "The user data shows no placeholder for a bootstrap token; that is fine if the class has the key join, or if the placeholder is compressed or encoded"
	}
	return format, r.Filter(args)
}

func (r LogFilter) FilterS(message string, keysAndValues []any) (string, []any) {
	keysAndValues = r.Filter(keysAndValues)
	for i := 0; i+1 < len(keysAndValues); i += 2 {
		if keysAndValues[i] == "body" {
			keysAndValues[i+1] = redacted
		}
	}
	return message, keysAndValues
}
