package api

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext"
)

// value is one JSON value, as the API server stored it.
type value json.RawMessage

// text returns a string, a number or a boolean as text, without what pasting has added around it.
// All three are taken, because YAML turns `zone: 1` into a number, and people put numbers in quotes.
func (v value) text() (string, error) {
	text, err := v.exactText()
	return usertext.Trim(text), err
}

// exactText is like text, but trims nothing.
func (v value) exactText() (s string, err error) {
	switch v[0] {
	case '{', '[':
		return "", errors.New("must be a single value, not a list or an object")
	case '"', 'n': // The value is a string, or null.
		err = json.Unmarshal(v, &s)
		return s, err
	}
	return string(v), nil
}

// blank reports whether the value is empty, which is the same as leaving its key out.
func (v value) blank() bool {
	if slices.Contains([]string{"null", "{}", "[]"}, string(v)) {
		return true
	}
	text, err := v.text()
	return err == nil && text == ""
}

// nonTextKind returns "number" or "boolean" for such a value, and otherwise "". YAML may have changed what its
// author typed: 1.30 has become 1.3, 0123 has become 83, and no has become false.
func (v value) nonTextKind() string {
	switch {
	case v[0] == 't' || v[0] == 'f':
		return "boolean"
	case strings.ContainsRune("-0123456789", rune(v[0])):
		return "number"
	}
	return ""
}
