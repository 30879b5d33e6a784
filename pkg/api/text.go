package api

import (
	"strings"
	"unicode"
)

// tidy removes what a browser or an editor adds around a pasted value: white
// space, byte-order marks, zero-width characters and one pair of quotes.
func tidy(s string) string {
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

// shorten bounds user text that is quoted in a message.
func shorten(s string) string {
	const most = 64
	if runes := []rune(s); len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return s
}

func unprintable(r rune) bool { return !unicode.IsGraphic(r) }

func unfitForXML(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || r == 0xFFFE || r == 0xFFFF
}
