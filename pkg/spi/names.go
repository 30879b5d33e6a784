package spi

import (
	"fmt"
	"slices"
	"strings"
)

// maxCandidates bounds the choices that an error lists.
const maxCandidates = 20

// maxNameShown is the longest name that VCD allows.
const maxNameShown = 128

// reference is something in VCD that a user can name.
type reference struct {
	name string
	href string
	// detail tells equal names apart in an error.
	detail string
}

func (r reference) id() string { return uuidOf(r.href) }

// sameName ignores white space around a name, which VCD keeps, the portal does not show and a class cannot hold.
func sameName(a, b string) bool { return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) }

// pick returns the one candidate with the name or, failing that, with the UUID
// in it, as in a URN or a link. Letter case, and white space around a name,
// count only where they tell two candidates apart. It never guesses between equals.
func pick(kind, name string, candidates []reference) (reference, error) {
	matching := func(equal func(a, b string) bool) []reference {
		return slices.DeleteFunc(slices.Clone(candidates), func(r reference) bool { return !equal(r.name, name) })
	}
	matches := matching(func(a, b string) bool { return a == b })
	if len(matches) == 0 {
		matches = matching(strings.EqualFold)
	}
	if len(matches) == 0 {
		matches = matching(sameName)
	}
	if id := uuidOf(name); len(matches) == 0 && id != "" {
		matches = slices.DeleteFunc(slices.Clone(candidates), func(r reference) bool { return r.id() != id })
	}

	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		for i, match := range matches {
			if !strings.Contains(match.detail, match.id()) {
				matches[i].detail = strings.TrimSpace(match.detail + " (" + match.id() + ")")
			}
		}
		return reference{}, newFault(ErrInvalid, "%s %q is ambiguous, so give the ID of one of %s", kind, name, list(matches))
	case len(candidates) == 0:
		return reference{}, newFault(ErrInvalid, "there is no %s %q, nor any other that this user can see", kind, name)
	}
	return reference{}, newFault(ErrInvalid, "there is no %s %q; the choices are %s", kind, name, list(candidates))
}

func list(candidates []reference) string {
	var names []string
	for _, r := range candidates {
		// A name is quoted as it is, since its white space may be all that is wrong.
		names = append(names, strings.TrimSpace(fmt.Sprintf("%q %s", truncate(r.name, maxNameShown), scrub(r.detail))))
	}
	slices.Sort(names)
	if len(names) > maxCandidates {
		names = append(names[:maxCandidates], fmt.Sprintf("and %d more", len(names)-maxCandidates))
	}
	return strings.Join(names, ", ")
}

// ForgetLookups drops what the client remembers about names, for when VCD has
// refused something that a name stood for.
func (c *Client) ForgetLookups() {
	c.vdcIDs.forgetAll()
	c.vdcs.forgetAll()
	c.networks.forgetAll()
	c.policies.forgetAll()
	c.catalogs.forgetAll()
	c.templates.forgetAll()
	c.templateGuests.forgetAll()
}
