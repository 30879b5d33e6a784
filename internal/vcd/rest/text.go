package rest

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var (
	// markup matches HTML tags, and scripts and styles with their content.
	markup = regexp.MustCompile(`(?is)<(script|style)\b.*?</(script|style)>|<[^>]*>`)
	// base64Text matches any user data or session token that a reply repeats.
	base64Text = regexp.MustCompile(`[A-Za-z0-9+/]{64,}={0,2}`)
)

// Excerpt returns the first words of a reply, such as an HTML page, quoted and scrubbed.
func Excerpt(body []byte, secrets ...string) string {
	text := Scrub(markup.ReplaceAllString(string(body[:min(len(body), 64<<10)]), " "), secrets...)
	if text == "" {
		return "no text"
	}
	return strconv.Quote(Truncate(text, 160))
}

// Scrub makes text from VCD or a proxy fit for an Event: one line of limited length, without the secrets.
func Scrub(text string, secrets ...string) string {
	for _, secret := range secrets {
		// Replacing a very short secret would garble ordinary words, from which the secret could be guessed.
		if len(secret) >= 6 {
			text = strings.ReplaceAll(text, secret, "(redacted)")
		}
	}
	text = base64Text.ReplaceAllString(strings.ToValidUTF8(text, "?"), "(redacted)")
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	return Truncate(strings.Join(words, " "), 600)
}

// Truncate cuts text after limit characters, and marks the cut.
func Truncate(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return text
}
