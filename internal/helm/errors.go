package helm

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ErrForbidden means that the kubeconfig lacks rights, which the message names.
var ErrForbidden = errors.New("missing rights")

const (
	redacted = "(redacted)"
	// minValueLength is the length of the shortest value that is hidden. To replace shorter ones would garble the text,
	// and so give them away.
	minValueLength   = 6
	maxMessageLength = 700
)

var (
	// rbacRefusal tells a refusal by RBAC from one by admission control, which is a 403 too.
	rbacRefusal = regexp.MustCompile(`is forbidden: [Uu]ser "`)
	// urlQuery matches a URL with a query string, which may hold a signature that is as good as a password.
	urlQuery = regexp.MustCompile(`(https?://[^\s"?]+)\?[^\s"]+`)
)

// redactedError is an error whose message is fit for an Event: one bounded line without secrets.
type redactedError struct {
	message string
	cause   error
}

func (e *redactedError) Error() string { return e.message }

func (e *redactedError) Unwrap() error { return e.cause }

// redact makes an error about r fit for an Event, and marks a lack of rights as ErrForbidden. Every such error must
// pass through it, because templates, schemas, registries and the API server all quote the values that they refuse.
func redact(err error, verb string, r Release) error {
	if err == nil {
		return nil
	}
	if rbacRefusal.MatchString(err.Error()) {
		err = fmt.Errorf("%w: %w", ErrForbidden, err)
	}
	text := urlQuery.ReplaceAllString(err.Error(), "$1")
	text = strings.Join(strings.Fields(redactor(r).Replace(text)), " ")
	if runes := []rune(text); len(runes) > maxMessageLength {
		// Helm's errors begin with the object and end with the reason.
		text = string(runes[:maxMessageLength/2]) + " ... " + string(runes[len(runes)-maxMessageLength/2:])
	}
	return &redactedError{message: fmt.Sprintf("%s %s: %s", verb, r.Chart, text), cause: err}
}

// redactor returns a replacer that hides the release's password and its string values: as they are, quoted, and in
// base64.
func redactor(r Release) *strings.Replacer {
	secrets := slices.DeleteFunc(stringsIn(Merge(r.Values, nil)), func(value string) bool {
		return len(value) < minValueLength || value == r.Namespace || strings.Contains(r.Chart, value)
	})
	if _, login, _ := r.Source.Address(); login.Password != "" {
		secrets = append(secrets, login.Password, login.Username+":"+login.Password)
	}
	var forms []string
	for _, secret := range secrets {
		quoted := strconv.Quote(secret)
		forms = append(forms, secret, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(secret)))
	}
	// A secret that begins with another must be matched first.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, redacted)
	}
	return strings.NewReplacer(pairs...)
}

// stringsIn returns the strings among some values, each whole and line by line.
func stringsIn(value any) (found []string) {
	switch value := value.(type) {
	case string:
		found = append(found, value)
		for line := range strings.Lines(value) {
			found = append(found, strings.TrimSpace(line))
		}
	case []any:
		for _, item := range value {
			found = append(found, stringsIn(item)...)
		}
	case Values:
		for _, item := range value {
			found = append(found, stringsIn(item)...)
		}
	}
	return found
}
