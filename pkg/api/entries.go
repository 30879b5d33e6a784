package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext"
)

// These are VCD's limits on the keys and values of metadata and extraConfig.
const (
	maxCustomKeyLength = 256
	maxMetadataValue   = 1000
	maxGuestInfoValue  = 64 << 10
)

// reservedExtraConfig holds the prefixes of the keys that the provider writes, or in which a guest reports.
var reservedExtraConfig = []string{
	"guestinfo.userdata", "guestinfo.metadata", "guestinfo.ignition.config.", "guestinfo.ovfenv", "disk.enableuuid",
	"guestinfo.postcustomization.", "guestinfo.post_customization_script_execution_",
}

var errReservedKey = errors.New("the provider sets this key itself; remove it")

// checkExtraConfigKey refuses a key that a class may not set. It ignores letter case, as vSphere does.
func checkExtraConfigKey(key string) error {
	switch {
	case slices.ContainsFunc(reservedExtraConfig, func(own string) bool { return strings.HasPrefix(strings.ToLower(key), own) }):
		return errReservedKey
	case utf8.RuneCountInString(key) > maxCustomKeyLength || strings.ContainsFunc(key, unicode.IsSpace):
		return fmt.Errorf("a key may have at most %d characters, and no space", maxCustomKeyLength)
	}
	return nil
}

func checkMetadataKey(key string) error {
	switch {
	case strings.HasPrefix(strings.ToLower(strings.TrimSpace(key)), Prefix):
		return fmt.Errorf("keys that begin with %s are the provider's own; choose another", Prefix)
	case utf8.RuneCountInString(key) > maxCustomKeyLength || strings.Contains(key, ";"):
		return fmt.Errorf("a key may have at most %d characters, and no semicolon", maxCustomKeyLength)
	}
	return nil
}

// maxEntries is how many keys a class may give under metadata, and under extraConfig.
const maxEntries = 100

// entries reads keys and values that go to VCD as they are. Its errors never quote a value, which may be a secret.
func entries(dst *map[string]string, maxValueBytes int, checkKey func(string) error) reader {
	readEntry := func(name string, v value) (string, error) {
		text, err := v.exactText()
		switch {
		case err != nil:
			return "", err
		case len(text) > maxValueBytes:
			return "", fmt.Errorf("may have at most %d bytes", maxValueBytes)
		case name == "" || strings.ContainsFunc(name, unprintable) || strings.ContainsFunc(text, invalidInXML):
			return "", errors.New("needs a key, and must hold no control characters")
		}
		return text, checkKey(name)
	}

	return reader{decode: func(v value, path *field.Path) (errs fieldErrors) {
		var members map[string]json.RawMessage
		if json.Unmarshal(v, &members) != nil {
			return invalid(path, "must be an object of keys and values")
		}
		if len(members) > maxEntries {
			return fieldErrors{field.TooMany(path, len(members), maxEntries)}
		}
		*dst = map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(members)) {
			member, memberPath := value(members[name]), path.Child(usertext.Truncate(name))
			text, err := readEntry(name, member)
			if err != nil {
				errs = append(errs, invalid(memberPath, err.Error())...)
				continue
			}
			if text == "" {
				continue
			}
			(*dst)[name] = text
			if kind := member.nonTextKind(); kind != "" {
				errs = append(errs, warning(memberPath, "is a "+kind+" where text belongs, which YAML may have changed; put it in quotes")...)
			}
		}
		return errs
	}}
}
