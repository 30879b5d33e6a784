package api

import (
	"strings"
	"unicode"
)

// trimPasted removes what a browser or an editor adds around a pasted value: white
// space, byte-order marks, zero-width characters and one pair of quotes.
func trimPasted(s string) string {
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

// truncate cuts a user's text to a length at which it can be quoted in a message.
func truncate(s string) string {
	const maximum = 64
	if runes := []rune(s); len(runes) > maximum {
		return string(runes[:maximum]) + "..."
	}
	return s
}

func unprintable(r rune) bool { return !unicode.IsGraphic(r) }

// invalidInXML reports whether a character would be lost or refused in a request to VCD.
func invalidInXML(r rune) bool {
	isLayout := r == '\n' || r == '\t'
	isNoncharacter := r == 0xFFFE || r == 0xFFFF
	return (unicode.IsControl(r) && !isLayout) || isNoncharacter
}
