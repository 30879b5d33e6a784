package finding

import (
	"slices"
	"strings"
)

// Rights is what a VCD user may do, beside what some work asks for.
type Rights struct {
	// Has is what the user's roles allow, unless Err says why they cannot be read.
	Has []string
	Err error
	// Needed are the rights without which the work fails, and Useful those without which a part of it may.
	Needed, Useful []string
}

// ReviewRights records whether the user has the rights. The useful ones that are lacking follow the words of mayNeed.
func (l *List) ReviewRights(check string, rights Rights, mayNeed, passed string) {
	const advice = "have them added to the user's role and the org's rights bundle; docs/rights.md says what each is for"
	if rights.Err != nil {
		l.Warn(check, "the user's rights cannot be read, which is usual for a tenant: "+rights.Err.Error(), "compare the user's role with docs/rights.md, or run make test-live")
		return
	}
	lacking := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(right string) bool { return slices.Contains(rights.Has, right) })
	}
	switch needed, useful := lacking(rights.Needed), lacking(rights.Useful); {
	case len(needed) > 0:
		l.Fail(check, `the user lacks "`+strings.Join(slices.Concat(needed, useful), `", "`)+`"`, advice)
	case len(useful) > 0:
		l.Warn(check, mayNeed+` "`+strings.Join(useful, `", "`)+`"`, advice)
	default:
		l.Pass(check, "%s", passed)
	}
}
