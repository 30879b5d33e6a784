package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// value is one JSON value, as the API server stored it.
type value json.RawMessage

// reader checks a value and stores it. Its error says what is wrong and what to write instead.
type reader func(value) error

// text returns a string, number or boolean as the text that its author typed:
// YAML turns `zone: 1` into a number, and people quote numbers.
func (v value) text() (string, error) {
	switch v[0] {
	case '{', '[':
		return "", errors.New("must be a single value, not a list or an object")
	case '"':
		var s string
		err := json.Unmarshal(v, &s)
		return tidy(s), err
	}
	return string(v), nil
}

func (v value) blank() bool {
	text, err := v.text()
	return slices.Contains([]string{"null", "{}", "[]"}, string(v)) || (err == nil && text == "")
}

// scalar makes a reader of a parser of text.
func scalar[T any](dst *T, parse func(string) (T, error)) reader {
	return func(v value) error {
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
	}
}

func name(dst *string, maxLength int) reader {
	return scalar(dst, func(s string) (string, error) {
		switch {
		case utf8.RuneCountInString(s) > maxLength:
			return "", fmt.Errorf("may have at most %d characters", maxLength)
		case strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsGraphic(r) }):
			return "", errors.New("must be one line of visible characters")
		}
		return s, nil
	})
}

func count(dst *int, most int) reader {
	return scalar(dst, func(s string) (int, error) {
		n, err := strconv.Atoi(strings.TrimSuffix(s, ".0"))
		if err != nil || n < 1 || n > most {
			return 0, fmt.Errorf("must be a whole number from 1 to %d", most)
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

func oneOf(dst *string, choices ...string) reader {
	return scalar(dst, func(s string) (string, error) {
		if choice := strings.ToUpper(s); slices.Contains(choices, choice) {
			return choice, nil
		}
		return "", fmt.Errorf("must be one of %s", strings.Join(choices, ", "))
	})
}

func ipMode(dst *IPMode) reader {
	return scalar(dst, func(s string) (IPMode, error) {
		switch strings.ToUpper(s) {
		case "POOL", "STATIC - IP POOL": // the second is the tenant portal's name for it
			return IPModePool, nil
		case "DHCP":
			return IPModeDHCP, nil
		}
		return "", errors.New("must be POOL or DHCP")
	})
}

// publicKeys reads lines as in authorized_keys. Its errors never quote the
// value, because the usual mistake is to paste the private key.
func publicKeys(dst *string) reader {
	return func(v value) error {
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
	}
}

func ignore(value) error { return nil }

// unsupported refuses a reserved key, since ignoring it would make a VM other
// than the one asked for.
func unsupported(value) error {
	return errors.New("this version does not support the key; remove it")
}

// gpuMark accepts any value, since the fork writes others for pools without GPUs.
func gpuMark(dst *bool) reader {
	return scalar(dst, func(s string) (bool, error) { return strings.EqualFold(s, "gpu"), nil })
}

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
