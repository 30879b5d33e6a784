package xmldoc

import (
	"regexp"
	"time"
)

// MediaType returns the media type of one of VCD's XML types.
func MediaType(kind string) string {
	return "application/vnd.vmware.vcloud." + kind + "+xml"
}

// Ref refers to a resource. It has a path and no URL, because the host depends on how a client reaches the simulator.
type Ref struct {
	Kind, Path, Name, URN string
}

// Below returns a resource of the given kind under r.
func (r Ref) Below(suffix, kind string) Ref {
	return Ref{Kind: kind, Path: r.Path + suffix}
}

// Timestamp formats a time as VCD does. It returns "" for the zero time, so that the element or attribute is left out.
func Timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

// Seconds returns a duration in whole seconds.
func Seconds(d time.Duration) int64 { return int64(d / time.Second) }

var uuidPattern = regexp.MustCompile(`[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// FindUUID returns the first UUID in a URL or a URN, or "" if there is none.
func FindUUID(text string) string { return uuidPattern.FindString(text) }
