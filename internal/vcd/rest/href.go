package rest

import (
	"regexp"
	"strings"
)

var uuidPattern = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// uuidOf returns the UUID in an href or a URN. IDs in this package are bare UUIDs.
func UUIDOf(reference string) string {
	found := uuidPattern.FindAllString(strings.ToLower(reference), -1)
	if len(found) == 0 {
		return ""
	}
	return found[len(found)-1]
}

// pathOf returns the path of a link into the XML API, or "".
func PathOf(href string) string {
	if _, tail, found := strings.Cut(href, "/api/"); found {
		return "/api/" + tail
	}
	return ""
}

// sameEntity guards against a reply about something else, as from a confused cache.
func CheckSameEntity(asked, href string) error {
	if UUIDOf(href) != asked {
		return Errorf(ErrUnavailable, "asked VCD for %s and got a reply about %q", asked, Scrub(href))
	}
	return nil
}
