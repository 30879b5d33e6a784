package guest

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strings"
)

// MCM fills in these placeholders too, but not where they are compressed, encoded or escaped.
const (
	tokenPlaceholder = "<<BOOTSTRAP_TOKEN>>" //nolint:gosec // This is no credential.
	namePlaceholder  = "<<MACHINE_NAME>>"
)

// fillPlaceholders replaces the placeholders, however deep in the user data they are packed.
func (c Config) fillPlaceholders(userData []byte) []byte {
	var pairs []string
	for placeholder, value := range map[string]string{tokenPlaceholder: c.BootstrapToken, namePlaceholder: c.Hostname} {
		// Neither a token nor a host name has a character that a URL or JSON would escape.
		for _, spelling := range spellings(placeholder) {
			if value != "" {
				pairs = append(pairs, spelling, value)
			}
		}
	}
	replacer := strings.NewReplacer(pairs...)
	return editor{change: func(text []byte) []byte { return []byte(replacer.Replace(string(text))) }}.edit(userData)
}

// spellings returns a placeholder as it is typed, as a URL holds it, and as many programs write it in JSON.
func spellings(placeholder string) []string {
	inJSON, _ := json.Marshal(placeholder) // Text cannot fail to marshal.
	return []string{placeholder, url.QueryEscape(placeholder), string(bytes.Trim(inJSON, `"`))}
}

// NeedsToken reports whether the placeholder for a bootstrap token is left anywhere in the user data or the class's cloud-config.
func (c Config) NeedsToken() bool {
	for _, text := range append(Texts(c.UserData), Texts([]byte(c.Spec.Guest.CloudConfig))...) {
		for _, spelling := range spellings(tokenPlaceholder) {
			if strings.Contains(text, spelling) {
				return true
			}
		}
	}
	return false
}
