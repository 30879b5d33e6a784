package api

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext"
)

// scalar makes a reader from a function that parses text. Its errors quote the value.
func scalar[T any](dst *T, parse func(string) (T, error)) reader {
	return singleValue(func(v value) error {
		text, err := v.text()
		if err != nil {
			return err
		}
		parsed, err := parse(text)
		if err != nil {
			return fmt.Errorf("%q: %w", usertext.Truncate(text), err)
		}
		*dst = parsed
		return nil
	})
}

// sensitive is like scalar, but never quotes the value, which may hold a password.
func sensitive(dst *string, parse func(string) (string, error)) reader {
	return singleValue(func(v value) error {
		text, err := v.text()
		if err == nil {
			*dst, err = parse(text)
		}
		return err
	})
}

// name reads one line of text, such as the name of an object in VCD.
func name(dst *string, maxLength int) reader {
	return scalar(dst, func(s string) (string, error) {
		switch {
		case utf8.RuneCountInString(s) > maxLength:
			return "", fmt.Errorf("may have at most %d characters", maxLength)
		case strings.ContainsFunc(s, unprintable):
			return "", errors.New("must be one line of visible characters")
		}
		return s, nil
	}).warnUnlessText()
}

// count reads a whole number that is at least 1.
func count(dst *int, maximum int) reader { return number(dst, 1, maximum) }

// number reads a whole number within the given range.
func number(dst *int, minimum, maximum int) reader {
	return scalar(dst, func(s string) (int, error) {
		n, err := strconv.Atoi(strings.TrimSuffix(s, ".0"))
		if err != nil || n < minimum || n > maximum {
			return 0, fmt.Errorf("must be a whole number from %d to %d", minimum, maximum)
		}
		return n, nil
	})
}

func boolean(dst *bool) reader {
	return scalar(dst, usertext.Bool)
}

// oneOf reads a choice in any letter case.
func oneOf[T ~string](dst *T, choices ...T) reader {
	return enumeration(dst, choices, nil)
}

// enumeration is like oneOf, but also takes other words for the choices. The keys of synonyms must be in lower case.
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

// ignore takes any value, and stores nothing.
func ignore() reader { return singleValue(func(value) error { return nil }) }

func duration(dst *time.Duration) reader {
	return scalar(dst, func(s string) (time.Duration, error) {
		d, err := time.ParseDuration(strings.ReplaceAll(strings.ToLower(s), " ", ""))
		if err != nil || d <= 0 {
			return 0, errors.New("must be a length of time with a unit, such as 90s or 3m")
		}
		return d, nil
	})
}
