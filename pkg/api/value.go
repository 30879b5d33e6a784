package api

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// value is one JSON value, as the API server stored it.
type value json.RawMessage

// text returns a string, number or boolean as the text that its author typed:
// YAML turns `zone: 1` into a number, and people quote numbers.
func (v value) text() (string, error) {
	text, err := v.exactText()
	return tidy(text), err
}

// exactText is text without the tidying.
func (v value) exactText() (s string, err error) {
	switch v[0] {
	case '{', '[':
		return "", errors.New("must be a single value, not a list or an object")
	case '"', 'n':
		err = json.Unmarshal(v, &s)
		return s, err
	}
	return string(v), nil
}

func (v value) blank() bool {
	text, err := v.text()
	return slices.Contains([]string{"null", "{}", "[]"}, string(v)) || (err == nil && text == "")
}

// notText returns "number" or "boolean" for a value that YAML has made one of, and otherwise "".
// What its author typed is lost by then: 1.30 has become 1.3, 0123 has become 83, and no has become false.
func (v value) notText() string {
	switch {
	case v[0] == 't' || v[0] == 'f':
		return "boolean"
	case strings.ContainsRune("-0123456789", rune(v[0])):
		return "number"
	}
	return ""
}
