package api

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// mistakes is everything wrong with one input.
type mistakes field.ErrorList

func (m mistakes) asError() error {
	if len(m) == 0 {
		return nil
	}
	return m
}

// withoutBrackets turns dataDisks[0].size into dataDisks.0.size.
var withoutBrackets = strings.NewReplacer("[", ".", "]", "")

// Error avoids ErrorList's own aggregate, whose square brackets MCM would take
// for part of its error encoding.
func (m mistakes) Error() string {
	var lines []string
	for _, mistake := range m[:min(len(m), maxMistakes)] {
		lines = append(lines, withoutBrackets.Replace(mistake.Field)+": "+mistake.ErrorBody())
	}
	if len(m) > maxMistakes {
		lines = append(lines, fmt.Sprintf("and %d more", len(m)-maxMistakes))
	}
	return strings.Join(lines, "; ")
}

func invalid(path *field.Path, why string) mistakes {
	return mistakes{field.Invalid(path, field.OmitValueType{}, why)}
}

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
