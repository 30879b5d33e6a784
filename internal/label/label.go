// Package label turns names from VCD into values that a Node's labels can hold.
package label

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Unknown is the placeholder for a zone, region or instance type that a class does not name.
// MCM refuses a nodeTemplate in which one of them is empty.
const Unknown = "unknown"

var invalidCharacters = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// Value returns a valid label value for a name. If that would lose letters of the name, it appends a
// hash, so that different names still get different values.
func Value(name string) string {
	if name == "" {
		return ""
	}
	value := strings.Trim(invalidCharacters.ReplaceAllString(name, "-"), "._-")
	isASCII := !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII })
	if value != "" && isASCII && len(value) <= validation.LabelValueMaxLength {
		return value
	}

	const hashLength = len("-0123abcd")
	sum := sha256.Sum256([]byte(name))
	return strings.TrimPrefix(fmt.Sprintf("%.*s-%x", validation.LabelValueMaxLength-hashLength, value, sum[:4]), "-")
}
