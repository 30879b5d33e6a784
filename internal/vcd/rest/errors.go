package rest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
)

// The kinds of error, by what the caller should do. Match them with errors.Is.
var (
	// ErrUnavailable means that VCD failed or could not be reached for longer than is retried here.
	ErrUnavailable = errors.New("VCD is unavailable")
	// ErrUnauthenticated means that VCD refuses the credentials.
	ErrUnauthenticated = errors.New("VCD refuses the credentials")
	// ErrForbidden means that an entity is gone, or hidden from this user, or that a right is
	// missing. VCD answers all three alike, so it never proves absence.
	ErrForbidden = errors.New("forbidden or gone")
	// ErrExhausted means that a quota, an address pool, a vApp or the hosts are full.
	ErrExhausted = errors.New("out of capacity")
	// ErrInvalid means that the caller's input must change, such as a name that matches nothing.
	ErrInvalid = errors.New("invalid input")
	// ErrRejected means that VCD refused for another reason, which the message gives.
	ErrRejected = errors.New("rejected by VCD")
	// ErrTooLate means that a clone was not started, since it could not have ended in time.
	ErrTooLate = errors.New("too late to clone")

	// errBusy passes by itself, and is retried for as long as the caller waits.
	ErrBusy = errors.New("busy")
)

// fault is an error of one of the kinds above.
type fault struct {
	kind    error
	message string

	// ofTask marks the failure of a task, as opposed to that of a request.
	ofTask    bool
	minorCode string
	// wording is VCD's code and message without the names in it, which could otherwise match a pattern.
	wording    string
	retryAfter time.Duration
}

func Errorf(kind error, format string, args ...any) *fault {
	return &fault{kind: kind, message: fmt.Sprintf(format, args...)}
}

func (f *fault) Error() string { return f.message }
func (f *fault) Unwrap() error { return f.kind }

// faultOf returns the fault in err, or an empty one.
func faultOf(err error) *fault {
	f := &fault{}
	errors.As(err, &f)
	return f
}

// replyFault explains a reply whose status is not a success.
func replyFault(req *http.Request, answer reply, secrets []string) *fault {
	f := &fault{retryAfter: retryAfter(answer.header)}
	head := fmt.Sprintf("%s %s: HTTP %d", req.Method, req.URL.Path, answer.status)

	if said, ok := parseVCDError(answer.body); ok {
		f.message = head + " "
		f.explain(answer.status, said, secrets)
	} else {
		f.kind = classifyForeign(answer.status)
		f.message = head + " " + http.StatusText(answer.status) + explainForeign(answer, secrets)
	}
	if id := Scrub(answer.header.Get(requestIDHeader), secrets...); !strings.Contains(f.message, id) {
		f.message += " (request " + id + ")"
	}
	return f
}

// parseVCDError reads the errors of the XML API, the OpenAPI and the OAuth endpoint.
func parseVCDError(body []byte) (types.Error, bool) {
	if said, err := Decode[types.Error](body, "Error"); err == nil {
		return *said, said.MinorErrorCode != "" || said.Message != ""
	}
	var said struct {
		MinorErrorCode   string `json:"minorErrorCode"`
		Message          string `json:"message"`
		OAuthCode        string `json:"error"`
		OAuthDescription string `json:"error_description"`
	}
	if json.Unmarshal(body, &said) != nil || (said.MinorErrorCode == "" && !strings.HasPrefix(said.OAuthCode, "invalid_")) {
		return types.Error{}, false
	}
	return types.Error{
		MinorErrorCode: cmp.Or(said.MinorErrorCode, said.OAuthCode),
		Message:        cmp.Or(said.Message, said.OAuthDescription),
	}, true
}

// classifyForeign judges a reply that holds no error of VCD's. Whatever sent
// it knows nothing about our VMs, so not even its 403 or 404 means "gone".
func classifyForeign(status int) error {
	switch status {
	case http.StatusUnauthorized: // VCD's own has no body
		return ErrUnauthenticated
	case http.StatusTooManyRequests:
		return ErrBusy
	}
	return ErrUnavailable
}

func explainForeign(answer reply, secrets []string) string {
	if location := answer.header.Get("Location"); location != "" {
		location, _, _ = strings.Cut(location, "?")
		return ", a redirect to " + Scrub(location, secrets...) + ", which is not followed; if VCD has moved, change the Secret's url"
	}
	if len(answer.body) == 0 {
		return ""
	}
	return " from something other than VCD's API, such as a proxy, a firewall or a maintenance page: " + Excerpt(answer.body, secrets...)
}

func retryAfter(header http.Header) time.Duration {
	seconds, _ := strconv.Atoi(header.Get("Retry-After"))
	return time.Duration(min(max(seconds, 0), 60)) * time.Second
}

// withheld reports whether VCD keeps a fact from this user, who may still be able to clone.
func IsWithheld(err error) bool { return errors.Is(err, ErrForbidden) || errors.Is(err, ErrRejected) }

// IsTaskFailure reports whether err is the failure of a task, as opposed to that of a request.
func IsTaskFailure(err error) bool { return faultOf(err).ofTask }

// IsDuplicateName reports whether VCD has refused to make something because its name is taken.
func IsDuplicateName(err error) bool { return faultOf(err).minorCode == "DUPLICATE_NAME" }

// describe wraps an error with what was being done.
func Wrap(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
}
