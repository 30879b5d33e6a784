package api

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// fieldErrors is everything that is wrong with one input. Until splitWarnings is called, it holds the warnings too.
type fieldErrors field.ErrorList

// maxReportedErrors keeps a message readable when something other than a providerSpec was pasted.
const maxReportedErrors = 40

// asError returns nil for an empty list, which would otherwise be an error that is not nil.
func (list fieldErrors) asError() error {
	if len(list) == 0 {
		return nil
	}
	return list
}

// withoutBrackets turns dataDisks[0].size into dataDisks.0.size.
var withoutBrackets = strings.NewReplacer("[", ".", "]", "")

// Error joins the errors by semicolons. The aggregate of an ErrorList would put them in square
// brackets, which MCM takes for part of its own encoding of an error.
func (list fieldErrors) Error() string {
	var lines []string
	for _, fieldErr := range list[:min(len(list), maxReportedErrors)] {
		lines = append(lines, withoutBrackets.Replace(fieldErr.Field)+": "+fieldErr.ErrorBody())
	}
	if len(list) > maxReportedErrors {
		lines = append(lines, fmt.Sprintf("and %d more", len(list)-maxReportedErrors))
	}
	return strings.Join(lines, "; ")
}

func invalid(path *field.Path, why string) fieldErrors {
	return fieldErrors{field.Invalid(path, field.OmitValueType{}, why)}
}

// errorTypeWarning marks an entry of fieldErrors that does not make the input invalid. A reader
// returns errors and warnings in one list, so that both get the path of their key in the same way.
const errorTypeWarning field.ErrorType = "Warning"

func warning(path *field.Path, what string) fieldErrors {
	return fieldErrors{{Type: errorTypeWarning, Field: path.String(), Detail: what}}
}

// splitWarnings returns the real errors, and the warnings as sentences.
func (list fieldErrors) splitWarnings() (errs fieldErrors, warnings []string) {
	for _, fieldErr := range list {
		if fieldErr.Type != errorTypeWarning {
			errs = append(errs, fieldErr)
		} else if len(warnings) < maxReportedErrors {
			warnings = append(warnings, withoutBrackets.Replace(fieldErr.Field)+" "+fieldErr.Detail)
		}
	}
	return errs, warnings
}
