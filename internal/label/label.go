// Package label makes the values of a Node's labels.
package label

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Unknown stands in a class's nodeTemplate for a zone, region or instance type that the class does not name, since MCM demands one.
const Unknown = "unknown"

var unfit = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// Value makes a name from VCD valid. Where that loses letters, a hash keeps different names apart.
func Value(name string) string {
	const hashLength = len("-0123abcd")
	value := strings.Trim(unfit.ReplaceAllString(name, "-"), "._-")
	foreign := strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII })
	if name == "" || value != "" && !foreign && len(value) <= validation.LabelValueMaxLength {
		return value
	}
	sum := sha256.Sum256([]byte(name))
	return strings.TrimPrefix(fmt.Sprintf("%.*s-%x", validation.LabelValueMaxLength-hashLength, value, sum[:4]), "-")
}
