package rest

import (
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
)

// VCD has no error codes for most of its refusals, and none for those of vSphere
// that it passes on, so the wording has to decide. The specs in
// pkg/driver/wording_test.go list the real messages and where each was reported.

const freeVDCCapacity = "free capacity in the VDC, or ask its provider for more"

// shortageWording is one way in which VCD or vSphere says that something is full.
type shortageWording struct {
	pattern *regexp.Regexp
	// hint is empty where the same words can have several causes.
	hint string
}

// shortagePhrases are too long to be part of a name, so they count even between
// quotation marks, where VCD may have put a message of vSphere's. The first match wins.
var shortagePhrases = []shortageWording{
	{regexp.MustCompile(`(?i)insufficient ip address`), "add addresses to the network's static pool, or use ipMode DHCP"},
	// vSphere also says this of a host whose graphics settings are wrong.
	{regexp.MustCompile(`(?i)graphics resources? .*\b(is|are) insufficient`), ""},
	{regexp.MustCompile(`(?i)resource pool (is|are) insufficient`), freeVDCCapacity},
	{regexp.MustCompile(`(?i)\b(insufficient|not enough|not have (enough|sufficient)) (\w+ ){0,2}(resources?|capacity|memory|cpus?|disk|storage|space)\b`), ""},
	{regexp.MustCompile(`(?i)\b(resources?|capacity|memory|space)\b[^.]* (is|are) insufficient|no space left on device|out of (disk space|resources)`), ""},
	// A VM that no host takes may be too large, lack a free GPU, or ask for hardware that no host has.
	{regexp.MustCompile(`(?i)no suitable resource|no_feasible_placement|no compatible host|no host is compatible`), ""},
}

// These are matched against the message without the names in it.
var (
	busyWording  = regexp.MustCompile(`(?i)\b(is|are) busy|simultaneous operations`)
	quotaWording = regexp.MustCompile(`(?i)(^|[\s_])quotas?($|[\s_.,:;)])`)
	limitWording = regexp.MustCompile(`(?i)\b(exceed|reach)\w*\b.*\b(limit|maximum number)|\b(limit|maximum number)\b.*\b(exceeded|reached)`)
	vdcWording   = regexp.MustCompile(`(?i)\bvdc\b|virtual data ?center`)
	// refusedValueWording matches a limit on what one VM may ask for, which no free capacity would cure.
	refusedValueWording = regexp.MustCompile(`(?i)VM_LIMITS_|maximum allowed iops|number of virtual devices`)
	leaseWording        = regexp.MustCompile(`(?i)\bleases?($|[\s.,:;)])`)
	// consolidationWording matches the refusal to change a disk of a linked clone.
	consolidationWording = regexp.MustCompile(`(?i)consolidat|has snapshots|linked clone|fast.provision`)

	// quotedName matches a name as VCD quotes it, or as vSphere does.
	quotedName = regexp.MustCompile(`"[^"]*"|\B'[^']*'\B`)
)

// explain gives the fault the kind and the words of VCD's error.
func (f *fault) explain(status int, said types.Error, secrets []string) {
	f.minorCode = said.MinorErrorCode
	f.wording = said.MinorErrorCode + " " + quotedName.ReplaceAllString(said.Message, "")
	f.message += Scrub(said.MinorErrorCode+": "+said.Message, secrets...)

	hint, short := shortageIn(said.Message, f.wording)
	switch {
	case status == http.StatusUnauthorized:
		f.kind = ErrUnauthenticated
	case said.MinorErrorCode == "DUPLICATE_NAME":
		// This message holds a name without quotation marks, so its words must decide nothing.
		f.kind = ErrRejected
	case said.MinorErrorCode == "BUSY_ENTITY", said.MinorErrorCode == "OPERATION_LIMITS_EXCEEDED",
		status == http.StatusTooManyRequests, busyWording.MatchString(f.wording):
		f.kind = ErrBusy
	case status == http.StatusForbidden:
		f.kind = ErrForbidden
	case short:
		f.kind = ErrExhausted
		if hint != "" {
			f.message = strings.TrimSuffix(f.message, ".") + "; " + hint
		}
	case status >= http.StatusInternalServerError && !refusedValueWording.MatchString(f.wording):
		f.kind = ErrUnavailable
	default:
		f.kind = ErrRejected
	}
}

// shortageIn reports whether a message says that something is full, and what would surely cure that.
func shortageIn(message, wording string) (hint string, short bool) {
	for _, phrase := range shortagePhrases {
		if phrase.pattern.MatchString(message) || phrase.pattern.MatchString(wording) {
			return phrase.hint, true
		}
	}
	short = quotaWording.MatchString(wording) || limitWording.MatchString(wording) && !refusedValueWording.MatchString(wording)
	switch {
	case !short || leaseWording.MatchString(wording):
		return "", false
	case vdcWording.MatchString(wording):
		return freeVDCCapacity, true
	}
	// The limit may be the org's, the user's or the vApp's.
	return "", true
}

// refusedWith reports whether err is an error of VCD's whose words, apart from any names, match the pattern.
func refusedWith(err error, pattern *regexp.Regexp) bool {
	f := faultOf(err)
	return f.kind != ErrBusy && pattern.MatchString(f.wording) //nolint:errorlint // A kind is never wrapped.
}

// IsLeaseRefusal reports whether VCD has rejected a request because of the lease that it asked for.
func IsLeaseRefusal(err error) bool {
	return errors.Is(err, ErrRejected) && refusedWith(err, leaseWording)
}

// NeedsConsolidation reports whether VCD has refused to change a disk because the VM is a linked clone.
func NeedsConsolidation(err error) bool { return refusedWith(err, consolidationWording) }
