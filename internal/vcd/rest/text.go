package rest

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var (
	markup = regexp.MustCompile(`(?is)<(script|style)\b.*?</(script|style)>|<[^>]*>`)
	// encodedRun matches base64, and so any user data or session token that a reply echoes.
	encodedRun = regexp.MustCompile(`[A-Za-z0-9+/]{64,}={0,2}`)
)

// excerpt returns the first words of a page.
func Excerpt(body []byte, secrets ...string) string {
	text := Scrub(markup.ReplaceAllString(string(body[:min(len(body), 64<<10)]), " "), secrets...)
	if text == "" {
		return "no text"
	}
	return strconv.Quote(Truncate(text, 160))
}

// scrub makes the other side's text fit for an Event: one bounded line without secrets.
func Scrub(text string, secrets ...string) string {
	for _, secret := range secrets {
		// Replacing a very short secret would garble the text and give the secret away.
		if len(secret) >= 6 {
			text = strings.ReplaceAll(text, secret, "(redacted)")
		}
	}
	text = encodedRun.ReplaceAllString(strings.ToValidUTF8(text, "?"), "(redacted)")
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	return Truncate(strings.Join(words, " "), 600)
}

func Truncate(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return text
}
