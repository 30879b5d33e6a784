// Package lookup finds the thing in VCD that a user means by a name or an ID.
// If none or several fit, its error lists the choices.
package lookup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// maxCandidates is how many choices an error lists at most.
const maxCandidates = 20

// maxNameShown is the longest name that VCD allows.
const maxNameShown = 128

// Reference is something in VCD that a user can name.
type Reference struct {
	Name string
	HREF string
	// Detail, which may be empty, tells things of the same name apart in an error.
	Detail string
}

// ID returns the UUID in the HREF.
func (r Reference) ID() string { return rest.UUIDOf(r.HREF) }

// SameName compares names without regard to letter case or to white space around them.
// VCD keeps such white space, but its portal does not show it and a class cannot hold it.
func SameName(a, b string) bool { return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) }

// Pick returns the one candidate that has the name, or an ErrInvalid. kind says what the candidates are, for the error.
//
// It prefers an exact match, then one in other letter case, then one with other white space around it.
// Last, it takes the name for an ID, a URN or a link. If several candidates fit equally well, it does not guess.
func Pick(kind, name string, candidates []Reference) (Reference, error) {
	matching := func(equal func(a, b string) bool) []Reference {
		return slices.DeleteFunc(slices.Clone(candidates), func(r Reference) bool { return !equal(r.Name, name) })
	}
	matches := matching(func(a, b string) bool { return a == b })
	if len(matches) == 0 {
		matches = matching(strings.EqualFold)
	}
	if len(matches) == 0 {
		matches = matching(SameName)
	}
	if id := rest.UUIDOf(name); len(matches) == 0 && id != "" {
		matches = slices.DeleteFunc(slices.Clone(candidates), func(r Reference) bool { return r.ID() != id })
	}

	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		for i, match := range matches {
			if !strings.Contains(match.Detail, match.ID()) {
				matches[i].Detail = strings.TrimSpace(match.Detail + " (" + match.ID() + ")")
			}
		}
		return Reference{}, rest.Errorf(rest.ErrInvalid, "%s %q is ambiguous, so give the ID of one of %s", kind, name, List(matches))
	case len(candidates) == 0:
		return Reference{}, rest.Errorf(rest.ErrInvalid, "there is no %s %q, nor any other that this user can see", kind, name)
	}
	return Reference{}, rest.Errorf(rest.ErrInvalid, "there is no %s %q; the choices are %s", kind, name, List(candidates))
}

// List renders candidates for an error, sorted by name.
func List(candidates []Reference) string {
	var names []string
	for _, r := range candidates {
		// The name is quoted and not scrubbed, since white space in it may be the reason why it does not match.
		names = append(names, strings.TrimSpace(fmt.Sprintf("%q %s", rest.Truncate(r.Name, maxNameShown), rest.Scrub(r.Detail))))
	}
	slices.Sort(names)
	if len(names) > maxCandidates {
		names = append(names[:maxCandidates], fmt.Sprintf("and %d more", len(names)-maxCandidates))
	}
	return strings.Join(names, ", ")
}
