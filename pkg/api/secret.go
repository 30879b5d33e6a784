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
		return s, mistakes{field.Required(secretPath, "no data; check that secretRef names an existing Secret, with its namespace, which must be the class's")}
	}
	d := secretDecoder{data: data}

	address := d.text("url", "fptcloudHref")
	if address == "" {
		d.missing("url", "VCD's address")
	}
	var orgInURL string
	d.parse("url", address, func(text string) (err error) {
		s.URL, orgInURL, err = parseAddress(text)
		return err
	})
	s.Org = d.text("org", "fptcloudOrg")
	_, orgInLink, _ := parseAddress(s.Org)
	s.Org = cmp.Or(orgInLink, s.Org, orgInURL)
	if s.Org == "" {
		d.missing("org", "the organization's short name, as in its login address")
	}
	if strings.EqualFold(s.Org, "System") {
		d.found = append(d.found, field.Forbidden(secretPath.Child("org"), "must be a tenant organization, not the provider's System"))
	}
	d.readLogin(s)
	d.parse("proxyURL", d.text("proxyURL"), func(text string) (err error) {
		s.ProxyURL, err = parseProxy(text)
		return err
	})
	if len(d.found) > 0 {
		s.URL = ""
	}

	// A login can do without these, and verifies TLS the more strictly for it.
	s.VDC = d.text("vdc", "fptcloudVDC")
	d.parse("caBundle", d.lookup(tidy, "caBundle"), func(text string) (err error) {
		s.CABundle, err = parseCABundle(text)
		return err
	})
	d.parse("insecure", d.text("insecure"), func(text string) (err error) {
		s.Insecure, err = parseBool(text)
		return err
	})
	return s, d.found.asError()
}

var secretPath = field.NewPath("secret")

type secretDecoder struct {
	data  map[string][]byte
	found mistakes
}

func (d *secretDecoder) readLogin(s *Secret) {
	if s.APIToken = d.text("apiToken"); s.APIToken != "" {
		return
	}
	// VCD's login takes user@org, so that is what people have in their notes.
	s.Username = d.text("username", "fptcloudUser")
	if at := strings.LastIndex(s.Username, "@"); at > 0 && strings.EqualFold(s.Username[at+1:], s.Org) {
		s.Username = s.Username[:at]
	}
	// Spaces and quotes may belong to a password; a line ending cannot.
	s.Password = d.line(func(raw string) string {
		return strings.TrimRight(raw, "\r\n")
	}, "password", "fptcloudPassword")

	if s.Username == "" {
		d.missing("username", "a user of the organization, unless apiToken is set")
	}
	if s.Password == "" {
		d.missing("password", "the user's password, unless apiToken is set")
	}
}

func (d *secretDecoder) text(names ...string) string {
	return d.line(tidy, names...)
}

// line is lookup for a value of one line. It refuses what cannot have been typed, so that no login is spent on it.
func (d *secretDecoder) line(clean func(string) string, names ...string) string {
	value := d.lookup(clean, names...)
	path := secretPath.Child(names[0])
	switch {
	case strings.ContainsRune(value, 0):
		d.refuse(path, "holds zero bytes, as UTF-16 without a byte-order mark does; encode it as UTF-8")
	case strings.ContainsRune(value, utf8.RuneError):
		d.refuse(path, "is not UTF-8; encode it as UTF-8, or move it to stringData if it is plain text under data")
	case strings.ContainsAny(value, "\r\n"):
		d.refuse(path, "has more than one line; remove the line break")
	case strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }):
		d.refuse(path, "holds a control character; type it again")
	}
	return value
}

// refuse keeps to the first mistake of a key, since the others follow from it.
func (d *secretDecoder) refuse(path *field.Path, why string) {
	if !slices.ContainsFunc(d.found, func(mistake *field.Error) bool { return mistake.Field == path.String() }) {
		d.found = append(d.found, invalid(path, why)...)
	}
}

// asText decodes a value by its byte-order mark, if it has one. Windows PowerShell writes files in UTF-16 with a mark.
func asText(value []byte) string {
	text, _, _ := transform.Bytes(textunicode.BOMOverride(transform.Nop), value) // What cannot be decoded becomes U+FFFD.
	return string(text)
}

// lookup returns the value under any of the names, in any letter case.
func (d *secretDecoder) lookup(clean func(string) string, names ...string) string {
	var value, source string
	for _, typed := range slices.Sorted(maps.Keys(d.data)) {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, typed) }) {
			continue
		}
		switch next := clean(asText(d.data[typed])); {
		case value == "":
			value, source = next, typed
		case next != "" && next != value:
			d.found = append(d.found, field.Forbidden(secretPath.Child(names[0]),
				fmt.Sprintf("given as both %q and %q, with different values; remove one", source, typed)))
		}
	}
	return value
}

func (d *secretDecoder) parse(name, text string, parse func(string) error) {
	if text == "" {
		return
	}
	if err := parse(text); err != nil {
		d.refuse(secretPath.Child(name), err.Error())
	}
}

func (d *secretDecoder) missing(name, what string) {
	for _, typed := range slices.Sorted(maps.Keys(d.data)) {
		if resembles(typed, name) {
			what += fmt.Sprintf(" (is %q a misspelling of it?)", typed)
			break
		}
	}
	d.found = append(d.found, field.Required(secretPath.Child(name), what))
}

// parseCABundle also takes a bundle that was base64-encoded once too often, as
// happens when one is copied from a kubeconfig into stringData.
func parseCABundle(text string) (string, error) {
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
		text = asText(decoded)
	}
	var bundle strings.Builder
	for line := range strings.Lines(text) {
		bundle.WriteString(tidy(line) + "\n")
	}
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(bundle.String())) {
		return "", errors.New("holds no PEM certificate; it should be UTF-8 text that begins with -----BEGIN CERTIFICATE-----, which Windows exports as Base-64 and not as DER")
	}
	return bundle.String(), nil
}

// SecretWarnings describes the keys of a Secret that are ignored, although their author seems to count on them.
func SecretWarnings(data map[string][]byte) []string {
	d := secretDecoder{data: data}
	// The keys that a Secret cannot do without are reported as missing instead.
	unset := slices.DeleteFunc([]string{"apiToken", "caBundle", "insecure", "proxyURL"}, func(name string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(data)), func(typed string) bool { return strings.EqualFold(typed, name) })
	})
	warnings := nearMisses("the Secret", data, append(unset, UserDataKey)...)
	if d.text("apiToken") != "" && d.text("password", "fptcloudPassword") != "" {
		warnings = append(warnings, "secret.apiToken is set, so the password is ignored; remove one of them")
	}
	return warnings
}
