package api

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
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
