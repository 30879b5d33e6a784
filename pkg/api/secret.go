package api

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext"
)

// UserDataKey is the Secret key that MCM reads user data from, in exactly this spelling.
const UserDataKey = "userData"

// Secret is what a class's Secrets say about reaching VCD.
type Secret struct {
	// URL is VCD's address, reduced to "https://host[:port]".
	URL string
	Org string
	// VDC may be empty, since a class can name its own.
	VDC string

	// Either APIToken is set, or Username and Password are.
	Username string
	Password string
	APIToken string

	// CABundle holds PEM certificates to trust beside the system's.
	CABundle string
	Insecure bool
	ProxyURL string
}

// String keeps credentials out of anything that prints a Secret.
func (s Secret) String() string {
	return fmt.Sprintf("org %q at %s", s.Org, s.URL)
}

// DecodeSecret reads and validates the merged data of a class's Secrets. The
// error names every mistake, and never quotes a value. Unknown keys are
// allowed, as other components share these Secrets.
//
// The Secret is never nil. After an error its URL is empty, unless it is still
// good enough to log in with.
func DecodeSecret(data map[string][]byte) (*Secret, error) {
	s := &Secret{}
	if len(data) == 0 {
		return s, fieldErrors{field.Required(secretPath, "no data; check that secretRef names an existing Secret, with its namespace, which must be the class's")}
	}
	d := secretDecoder{data: data}

	address := d.text("url", "fptcloudHref")
	if address == "" {
		d.addRequired("url", "VCD's address")
	}
	var orgInURL string
	d.parseIfSet("url", address, func(text string) (err error) {
		s.URL, orgInURL, err = parseAddress(text)
		return err
	})

	// The org may be given by name or as a link to its portal. Without the key, a link in url names it.
	s.Org = d.text("org", "fptcloudOrg")
	_, orgInLink, _ := parseAddress(s.Org)
	s.Org = cmp.Or(orgInLink, s.Org, orgInURL)
	if s.Org == "" {
		d.addRequired("org", "the organization's short name, as in its login address")
	}
	if strings.EqualFold(s.Org, "System") {
		d.errs = append(d.errs, field.Forbidden(secretPath.Child("org"), "must be a tenant organization, not the provider's System"))
	}
	d.readLogin(s)
	d.parseIfSet("proxyURL", d.text("proxyURL"), func(text string) (err error) {
		s.ProxyURL, err = parseProxy(text)
		return err
	})
	if len(d.errs) > 0 {
		// An empty URL keeps callers from logging in with wrong credentials, which could lock the account.
		s.URL = ""
	}

	// A mistake in the remaining keys does not prevent a login. Without them, TLS is only verified more strictly.
	s.VDC = d.text("vdc", "fptcloudVDC")
	d.parseIfSet("caBundle", d.valueOf(usertext.Trim, "caBundle"), func(text string) (err error) {
		s.CABundle, err = parseCABundle(text)
		return err
	})
	d.parseIfSet("insecure", d.text("insecure"), func(text string) (err error) {
		s.Insecure, err = usertext.Bool(text)
		return err
	})
	return s, d.errs.asError()
}

var secretPath = field.NewPath("secret")

// secretDecoder reads the keys of a Secret, and collects what is wrong with them.
type secretDecoder struct {
	data map[string][]byte
	errs fieldErrors
}

func (d *secretDecoder) readLogin(s *Secret) {
	if s.APIToken = d.text("apiToken"); s.APIToken != "" {
		return
	}
	// VCD's login takes user@org, so people often write the user name that way.
	s.Username = d.text("username", "fptcloudUser")
	if at := strings.LastIndex(s.Username, "@"); at > 0 && strings.EqualFold(s.Username[at+1:], s.Org) {
		s.Username = s.Username[:at]
	}
	// Spaces and quotes may belong to a password; a line ending cannot.
	s.Password = d.singleLine(func(raw string) string {
		return strings.TrimRight(raw, "\r\n")
	}, "password", "fptcloudPassword")

	if s.Username == "" {
		d.addRequired("username", "a user of the organization, unless apiToken is set")
	}
	if s.Password == "" {
		d.addRequired("password", "the user's password, unless apiToken is set")
	}
}

// text returns the value of a key, without what pasting has added around it.
func (d *secretDecoder) text(names ...string) string {
	return d.singleLine(usertext.Trim, names...)
}

// singleLine returns a value that must be one line of text. It refuses characters that nobody can have
// meant to type, so that no failed login counts against the account.
func (d *secretDecoder) singleLine(clean func(string) string, names ...string) string {
	value := d.valueOf(clean, names...)
	path := secretPath.Child(names[0])
	switch {
	case strings.ContainsRune(value, 0):
		d.addInvalid(path, "holds zero bytes, as UTF-16 without a byte-order mark does; encode it as UTF-8")
	case strings.ContainsRune(value, utf8.RuneError):
		d.addInvalid(path, "is not UTF-8; encode it as UTF-8, or move it to stringData if it is plain text under data")
	case strings.ContainsAny(value, "\r\n"):
		d.addInvalid(path, "has more than one line; remove the line break")
	case strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }):
		d.addInvalid(path, "holds a control character; type it again")
	}
	return value
}

// addInvalid reports only the first mistake of a key, since the others follow from it.
func (d *secretDecoder) addInvalid(path *field.Path, why string) {
	if !slices.ContainsFunc(d.errs, func(fieldErr *field.Error) bool { return fieldErr.Field == path.String() }) {
		d.errs = append(d.errs, invalid(path, why)...)
	}
}

// decodeByBOM decodes a value by its byte-order mark, if it has one. Windows PowerShell writes files in UTF-16 with a mark.
func decodeByBOM(value []byte) string {
	text, _, _ := transform.Bytes(textunicode.BOMOverride(transform.Nop), value) // What cannot be decoded becomes U+FFFD.
	return string(text)
}

// valueOf returns the value that stands under any of the names, in any letter case, after clean has been
// applied to it. It reports two such keys with different values.
func (d *secretDecoder) valueOf(clean func(string) string, names ...string) string {
	var value, source string
	for _, typed := range slices.Sorted(maps.Keys(d.data)) {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, typed) }) {
			continue
		}
		switch next := clean(decodeByBOM(d.data[typed])); {
		case value == "":
			value, source = next, typed
		case next != "" && next != value:
			d.errs = append(d.errs, field.Forbidden(secretPath.Child(names[0]),
				fmt.Sprintf("given as both %q and %q, with different values; remove one", source, typed)))
		}
	}
	return value
}

func (d *secretDecoder) parseIfSet(name, text string, parse func(string) error) {
	if text == "" {
		return
	}
	if err := parse(text); err != nil {
		d.addInvalid(secretPath.Child(name), err.Error())
	}
}

// addRequired reports a missing key, and points to a key that may be a misspelling of it.
func (d *secretDecoder) addRequired(name, what string) {
	for _, typed := range slices.Sorted(maps.Keys(d.data)) {
		if usertext.Resembles(typed, name) {
			what += fmt.Sprintf(" (is %q a misspelling of it?)", typed)
			break
		}
	}
	d.errs = append(d.errs, field.Required(secretPath.Child(name), what))
}

// parseCABundle returns PEM certificates without indentation. It also takes a bundle that is still in
// base64, as happens when one is copied from a kubeconfig into stringData.
func parseCABundle(text string) (string, error) {
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
		text = decodeByBOM(decoded)
	}
	var bundle strings.Builder
	for line := range strings.Lines(text) {
		bundle.WriteString(usertext.Trim(line) + "\n")
	}
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(bundle.String())) {
		return "", errors.New("holds no PEM certificate; it should be UTF-8 text that begins with -----BEGIN CERTIFICATE-----, which Windows exports as Base-64 and not as DER")
	}
	return bundle.String(), nil
}

// SecretWarnings describes the keys of a Secret that are ignored, although their author seems to count on them.
func SecretWarnings(data map[string][]byte) []string {
	d := secretDecoder{data: data}
	// Only optional keys are listed here. DecodeSecret reports a required one as missing, and names its misspelling.
	unset := slices.DeleteFunc([]string{"apiToken", "caBundle", "insecure", "proxyURL"}, func(name string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(data)), func(typed string) bool { return strings.EqualFold(typed, name) })
	})
	warnings := misspeltKeys("the Secret", data, append(unset, UserDataKey)...)
	if d.text("apiToken") != "" && d.text("password", "fptcloudPassword") != "" {
		warnings = append(warnings, "secret.apiToken is set, so the password is ignored; remove one of them")
	}
	return warnings
}
