package api

import "unicode"

func unprintable(r rune) bool { return !unicode.IsGraphic(r) }

// invalidInXML reports whether a character would be lost or refused in a request to VCD.
func invalidInXML(r rune) bool {
	isLayout := r == '\n' || r == '\t'
	isNoncharacter := r == 0xFFFE || r == 0xFFFF
	return (unicode.IsControl(r) && !isLayout) || isNoncharacter
}
