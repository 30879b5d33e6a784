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
)

// VCD's limits on a class's own metadata and extraConfig.
const (
	maxCustomKeyLength = 256
	maxMetadataValue   = 1000
	maxGuestInfoValue  = 64 << 10
)

// ownExtraConfig begins each key that the provider writes, or that a guest reports in.
var ownExtraConfig = []string{
	"guestinfo.userdata", "guestinfo.metadata", "guestinfo.ignition.config.", "guestinfo.ovfenv", "disk.enableuuid",
	"guestinfo.postcustomization.", "guestinfo.post_customization_script_execution_",
}

var errOwnKey = errors.New("the provider sets this key itself; remove it")

// checkExtraConfigKey ignores letter case, as vSphere does.
func checkExtraConfigKey(key string) error {
	switch {
	case slices.ContainsFunc(ownExtraConfig, func(own string) bool { return strings.HasPrefix(strings.ToLower(key), own) }):
		return errOwnKey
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

const maxEntries = 100

// entries reads keys and values that go to VCD as they are. Its mistakes never quote a value, which may be a secret.
func entries(dst *map[string]string, maxValueBytes int, checkKey func(string) error) reader {
	return reader{decode: func(v value, path *field.Path) (found mistakes) {
		var members map[string]json.RawMessage
		if json.Unmarshal(v, &members) != nil {
			return invalid(path, "must be an object of keys and values")
		}
		if len(members) > maxEntries {
			return mistakes{field.TooMany(path, len(members), maxEntries)}
		}
		*dst = map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(members)) {
			text, err := value(members[name]).exactText()
			switch {
			case err != nil:
			case len(text) > maxValueBytes:
				err = fmt.Errorf("may have at most %d bytes", maxValueBytes)
			case name == "" || strings.ContainsFunc(name, unprintable) || strings.ContainsFunc(text, unfitForXML):
				err = errControlCharacter
			default:
				err = checkKey(name)
			}
			if err != nil {
				found = append(found, invalid(path.Child(shorten(name)), err.Error())...)
			} else if text != "" {
				(*dst)[name] = text
				if kind := value(members[name]).notText(); kind != "" {
					found = append(found, warning(path.Child(shorten(name)), "is a "+kind+" where text belongs, which YAML may have changed; put it in quotes")...)
				}
			}
		}
		return found
	}}
}

var errControlCharacter = errors.New("needs a key, and must hold no control characters")
