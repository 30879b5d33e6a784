package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// value is one JSON value, as the API server stored it.
type value json.RawMessage

var errControlCharacter = errors.New("needs a key, and must hold no control characters")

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

// scalar makes a reader of a parser of text.
func scalar[T any](dst *T, parse func(string) (T, error)) reader {
	return leaf(func(v value) error {
		text, err := v.text()
		if err != nil {
			return err
		}
		parsed, err := parse(text)
		if err != nil {
			return fmt.Errorf("%q: %w", shorten(text), err)
		}
		*dst = parsed
		return nil
	})
}

// unquoted is scalar for a value that may hold a password, and so stays out of the message.
func unquoted(dst *string, parse func(string) (string, error)) reader {
	return leaf(func(v value) error {
		text, err := v.text()
		if err == nil {
			*dst, err = parse(text)
		}
		return err
	})
}

func name(dst *string, maxLength int) reader {
	return scalar(dst, func(s string) (string, error) {
		switch {
		case utf8.RuneCountInString(s) > maxLength:
			return "", fmt.Errorf("may have at most %d characters", maxLength)
		case strings.ContainsFunc(s, unprintable):
			return "", errors.New("must be one line of visible characters")
		}
		return s, nil
	}).wantingText()
}

func count(dst *int, most int) reader { return number(dst, 1, most) }

func number(dst *int, least, most int) reader {
	return scalar(dst, func(s string) (int, error) {
		n, err := strconv.Atoi(strings.TrimSuffix(s, ".0"))
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("must be a whole number from %d to %d", least, most)
		}
		return n, nil
	})
}

func boolean(dst *bool) reader {
	return scalar(dst, parseBool)
}

func parseBool(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

// oneOf reads a choice in any letter case.
func oneOf[T ~string](dst *T, choices ...T) reader {
	return enumeration(dst, choices, nil)
}

// enumeration also takes other words for the choices, which must be in lower case.
func enumeration[T ~string](dst *T, choices []T, synonyms map[string]T) reader {
	var names []string
	for _, choice := range choices {
		names = append(names, string(choice))
	}
	r := scalar(dst, func(s string) (T, error) {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, s) }); i >= 0 {
			return choices[i], nil
		}
		if choice, known := synonyms[strings.ToLower(s)]; known {
			return choice, nil
		}
		if len(names) <= 2 {
			return "", fmt.Errorf("must be %s", strings.Join(names, " or "))
		}
		return "", fmt.Errorf("must be one of %s", strings.Join(names, ", "))
	})
	r.choices = names
	return r
}

// publicKeys reads lines as in authorized_keys. Its errors never quote the
// value, because the usual mistake is to paste the private key.
func publicKeys(dst *string) reader {
	return leaf(func(v value) error {
		text, err := v.text()
		if err != nil {
			return err
		}
		if strings.Contains(text, "PRIVATE KEY") {
			return errors.New("this is a private key; give the public one, from the .pub file")
		}
		var keys []string
		for line := range strings.Lines(text) {
			if line = tidy(line); line == "" {
				continue
			}
			// Every key in OpenSSH's format begins with a 32-bit length, which encodes as AAAA.
			if !strings.Contains(line, " AAAA") {
				return errors.New(`must be OpenSSH public keys, one on each line, such as "ssh-ed25519 AAAA..."`)
			}
			keys = append(keys, line)
		}
		*dst = strings.Join(keys, "\n")
		return nil
	})
}

func ignore() reader { return leaf(func(value) error { return nil }) }

// gpuMark accepts any value, since the fork writes others for pools without GPUs. It warns of one that does not plainly say no.
func gpuMark(dst *bool) reader {
	r := scalar(dst, func(s string) (bool, error) { return strings.EqualFold(s, "gpu"), nil })
	decode := r.decode
	r.decode = func(v value, path *field.Path) mistakes {
		found := decode(v, path)
		text, _ := v.text() // decode has reported the error.
		if len(found) > 0 || *dst || saysNoGPU.MatchString(text) {
			return found
		}
		return warning(path, fmt.Sprintf("is %q, which does not make a GPU pool; write gpu for one, or else none", shorten(text)))
	}
	return r
}

var saysNoGPU = regexp.MustCompile(`(?i)^(false|off|0|cpu|no(ne?)?([-_ ]?v?gpu)?)$`)

// tidy removes what a browser or an editor adds around a pasted value: white
// space, byte-order marks, zero-width characters and one pair of quotes.
func tidy(s string) string {
	invisible := func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }
	s = strings.TrimFunc(s, invisible)
	for _, quotes := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}} {
		inner, opens := strings.CutPrefix(s, quotes[0])
		inner, closes := strings.CutSuffix(inner, quotes[1])
		if opens && closes && !strings.ContainsAny(inner, quotes[0]+quotes[1]) {
			return strings.TrimFunc(inner, invisible)
		}
	}
	return s
}

// shorten bounds user text that is quoted in a message.
func shorten(s string) string {
	const most = 64
	if runes := []rune(s); len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return s
}
