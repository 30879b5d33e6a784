package api

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// errorTypeWarning marks an entry among the mistakes that does not make the input invalid.
// Readers report both in one list, so that a warning gets its key's path in the same way.
const errorTypeWarning field.ErrorType = "Warning"

func warning(path *field.Path, what string) mistakes {
	return mistakes{{Type: errorTypeWarning, Field: path.String(), Detail: what}}
}

// split takes the warnings out of the mistakes.
func (m mistakes) split() (errs mistakes, warnings []string) {
	for _, mistake := range m {
		if mistake.Type != errorTypeWarning {
			errs = append(errs, mistake)
		} else if len(warnings) < maxMistakes {
			warnings = append(warnings, withoutBrackets.Replace(mistake.Field)+" "+mistake.Detail)
		}
	}
	return errs, warnings
}

// notText returns "number" or "boolean" for a value that YAML has made one of, and otherwise "".
// What its author typed is lost by then: 1.30 has become 1.3, 0123 has become 83, and no has become false.
func (v value) notText() string {
	switch {
	case v[0] == 't' || v[0] == 'f':
		return "boolean"
	case strings.ContainsRune("-0123456789", rune(v[0])):
		return "number"
	}
	return ""
}

// wantingText also warns of a number or boolean. It cannot refuse one, since classes that have one are in use.
func (r reader) wantingText() reader {
	decode := r.decode
	r.decode = func(v value, path *field.Path) mistakes {
		found := decode(v, path)
		if kind := v.notText(); kind != "" && len(found) == 0 {
			return warning(path, fmt.Sprintf("is a %s where text belongs, and is read as %q, which may not be what was typed; put it in quotes", kind, string(v)))
		}
		return found
	}
	return r
}
