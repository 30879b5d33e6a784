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

// These are the kinds of error. Each calls for another reaction. Match them with errors.Is.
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

	// ErrBusy means that VCD or the entity is occupied for now. Retry tries again for as long as the caller waits.
	ErrBusy = errors.New("busy")
)

// kindError is an error of one of the kinds above.
type kindError struct {
	kind    error
	message string

	// fromTask is true if a task has failed, and false if a request has.
	fromTask bool
	// status is the HTTP status of an error that VCD itself has sent.
	status    int
	minorCode string
	// textWithoutNames is VCD's code and message without the quoted names in it.
	// Otherwise a network named "quota" would match the pattern for a full quota.
	textWithoutNames string
	// retryAfter is the delay that the reply has asked for, or zero.
	retryAfter time.Duration
}

// Errorf returns an error of the kind, which must be one of the Err values. Its text is only the formatted message.
// It does not wrap its arguments, so it can give another kind to an error that is passed with %v.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{kind: kind, message: fmt.Sprintf(format, args...)}
}

func (e *kindError) Error() string { return e.message }
func (e *kindError) Unwrap() error { return e.kind }

// detailsOf returns the kindError that err wraps, or an empty one.
func detailsOf(err error) *kindError {
	e := &kindError{}
	errors.As(err, &e)
	return e
}

// replyError turns a reply whose status is not a success into an error.
func replyError(req *http.Request, response reply, secrets []string) *kindError {
	e := &kindError{retryAfter: retryAfter(response.header)}
	summary := fmt.Sprintf("%s %s: HTTP %d", req.Method, req.URL.Path, response.status)

	if vcdErr, ok := parseVCDError(response.body); ok {
		e.message = summary + " "
		e.classify(response.status, vcdErr, secrets)
	} else {
		e.kind = kindOfForeignReply(response.status)
		if response.status == http.StatusPreconditionFailed {
			e.status = response.status
		}
		e.message = summary + " " + http.StatusText(response.status) + describeForeignReply(response, secrets)
	}
	if id := Scrub(response.header.Get(requestIDHeader), secrets...); !strings.Contains(e.message, id) {
		e.message += " (request " + id + ")"
	}
	return e
}

// parseVCDError reads an error of the XML API, the OpenAPI or the OAuth endpoint. It returns false if the body is none of these.
func parseVCDError(body []byte) (types.Error, bool) {
	if vcdErr, err := Decode[types.Error](body, "Error"); err == nil {
		return *vcdErr, vcdErr.MinorErrorCode != "" || vcdErr.Message != ""
	}
	var vcdErr struct {
		MinorErrorCode   string `json:"minorErrorCode"`
		Message          string `json:"message"`
		OAuthCode        string `json:"error"`
		OAuthDescription string `json:"error_description"`
	}
	if err := json.Unmarshal(body, &vcdErr); err != nil {
		return types.Error{}, false
	}
	fromOpenAPI, fromOAuth := vcdErr.MinorErrorCode != "", strings.HasPrefix(vcdErr.OAuthCode, "invalid_")
	if !fromOpenAPI && !fromOAuth {
		return types.Error{}, false
	}
	return types.Error{
		MinorErrorCode: cmp.Or(vcdErr.MinorErrorCode, vcdErr.OAuthCode),
		Message:        cmp.Or(vcdErr.Message, vcdErr.OAuthDescription),
	}, true
}

// kindOfForeignReply classifies a reply that holds no error of VCD's, such as one from a proxy. Its
// sender knows nothing about VMs, so not even a 403 or 404 from it may suggest that one is gone.
func kindOfForeignReply(status int) error {
	switch status {
	case http.StatusUnauthorized: // VCD's own 401 has no body, so it cannot be told from a proxy's.
		return ErrUnauthenticated
	case http.StatusTooManyRequests:
		return ErrBusy
	case http.StatusPreconditionFailed: // It answers our own If-Match, and VCD's need not have a body.
		return ErrRejected
	}
	return ErrUnavailable
}

func describeForeignReply(response reply, secrets []string) string {
	if location := response.header.Get("Location"); location != "" {
		location, _, _ = strings.Cut(location, "?")
		return ", a redirect to " + Scrub(location, secrets...) + ", which is not followed; if VCD has moved, change the Secret's url"
	}
	if len(response.body) == 0 {
		return ""
	}
	return " from something other than VCD's API, such as a proxy, a firewall or a maintenance page: " + Excerpt(response.body, secrets...)
}

// retryAfter returns the delay that a Retry-After header asks for, up to a minute.
func retryAfter(header http.Header) time.Duration {
	seconds, _ := strconv.Atoi(header.Get("Retry-After"))
	return time.Duration(min(max(seconds, 0), 60)) * time.Second
}

// IsWithheld reports whether VCD has refused to answer a read. Callers use it for
// facts that they can do without, since a user who may not see those can still make VMs.
func IsWithheld(err error) bool { return errors.Is(err, ErrForbidden) || errors.Is(err, ErrRejected) }

// IsMissing reports whether VCD has answered as it does for an entity that is gone: with a 403 or, on some
// routes of the OpenAPI, a 404. That is no proof, since it gives the same answer for what the user may not see.
func IsMissing(err error) bool {
	return errors.Is(err, ErrForbidden) || detailsOf(err).status == http.StatusNotFound
}

// IsStale reports whether VCD has refused a change because the entity's ETag or version has changed since it was read.
func IsStale(err error) bool {
	status := detailsOf(err).status
	conflicts := status == http.StatusConflict && !IsDuplicateName(err) && !errors.Is(err, ErrBusy)
	return status == http.StatusPreconditionFailed || conflicts
}

// IsServerError reports whether VCD, or a server in front of it, has answered with a 5xx status. The connection has worked then.
func IsServerError(err error) bool { return detailsOf(err).status >= http.StatusInternalServerError }

// IsTaskFailure reports whether err is the failure of a task, as opposed to that of a request.
func IsTaskFailure(err error) bool { return detailsOf(err).fromTask }

// IsDuplicateName reports whether VCD has refused to make something because its name is taken.
func IsDuplicateName(err error) bool { return detailsOf(err).minorCode == "DUPLICATE_NAME" }

// Wrap puts what was being done in front of an error. It returns nil for nil.
func Wrap(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
}
