// Package usertext reads text as people type and paste it, and quotes it back to them.
package usertext

import (
	"errors"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Trim removes what a browser or an editor adds around a pasted value: white
// space, byte-order marks, zero-width characters and one pair of quotes.
func Trim(s string) string {
	invisible := func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }
	s = strings.TrimFunc(s, invisible)
	for _, quotes := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}} {
		inner, opens := strings.CutPrefix(s, quotes[0])
		inner, closes := strings.CutSuffix(inner, quotes[1])
		if opens && closes && !strings.ContainsAny(inner, quotes[0]+quotes[1]) {
			return strings.TrimFunc(inner, invisible)
		}
	}
	return s
}

// Truncate cuts a user's text to a length at which it can be quoted in a message.
func Truncate(s string) string {
	const maximum = 64
	if runes := []rune(s); len(runes) > maximum {
		return string(runes[:maximum]) + "..."
	}
	return s
}

// Bool takes the words for yes and no that YAML and other tools take, in any letter case.
func Bool(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

// Resembles reports whether typed looks like a misspelling of name.
func Resembles(typed, name string) bool {
	edits := levenshtein.ComputeDistance(strings.ToLower(Truncate(typed)), strings.ToLower(name))
	return edits > 0 && edits <= len(name)/3
}

// SameOrResembles also takes the name itself, in any letter case.
func SameOrResembles(typed, name string) bool {
	return strings.EqualFold(typed, name) || Resembles(typed, name)
}

// MayBeTrue is false only for an empty text, and for one that Bool reads as false.
func MayBeTrue(text string) bool {
	value, err := Bool(text)
	return value || err != nil && Trim(text) != ""
}
