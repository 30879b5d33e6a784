package rest

import (
	"regexp"
	"strings"
)

var uuidPattern = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// UUIDOf returns the last UUID in an href or a URN, or "" if there is none. Callers use bare UUIDs as IDs.
func UUIDOf(reference string) string {
	found := uuidPattern.FindAllString(strings.ToLower(reference), -1)
	if len(found) == 0 {
		return ""
	}
	return found[len(found)-1]
}

// PathOf returns the path of a link into the XML API, or "" for any other link.
func PathOf(href string) string {
	if _, tail, found := strings.Cut(href, "/api/"); found {
		return "/api/" + tail
	}
	return ""
}

// CheckSameEntity returns an error unless href, from a reply, names the entity whose ID was asked for.
// A faulty cache in front of VCD could answer with another entity.
func CheckSameEntity(asked, href string) error {
	if UUIDOf(href) != asked {
		return Errorf(ErrUnavailable, "asked VCD for %s and got a reply about %q; check any cache or proxy in front of VCD", asked, Scrub(href))
	}
	return nil
}
