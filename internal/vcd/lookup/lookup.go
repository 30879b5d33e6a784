package lookup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// maxCandidates bounds the choices that an error lists.
const maxCandidates = 20

// maxNameShown is the longest name that VCD allows.
const maxNameShown = 128

// reference is something in VCD that a user can name.
type Reference struct {
	Name string
	HREF string
	// detail tells equal names apart in an error.
	Detail string
}

func (r Reference) ID() string { return rest.UUIDOf(r.HREF) }

// sameName ignores white space around a name, which VCD keeps, the portal does not show and a class cannot hold.
func SameName(a, b string) bool { return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) }

// pick returns the one candidate with the name or, failing that, with the UUID
// in it, as in a URN or a link. Letter case, and white space around a name,
// count only where they tell two candidates apart. It never guesses between equals.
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

func List(candidates []Reference) string {
	var names []string
	for _, r := range candidates {
		// A name is quoted as it is, since its white space may be all that is wrong.
		names = append(names, strings.TrimSpace(fmt.Sprintf("%q %s", rest.Truncate(r.Name, maxNameShown), rest.Scrub(r.Detail))))
	}
	slices.Sort(names)
	if len(names) > maxCandidates {
		names = append(names[:maxCandidates], fmt.Sprintf("and %d more", len(names)-maxCandidates))
	}
	return strings.Join(names, ", ")
}
