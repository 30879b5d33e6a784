package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	maxSpecBytes = 256 << 10
	// maxMistakes keeps a message readable when something other than a spec was pasted.
	maxMistakes = 40
)

// key describes one key of a JSON object.
type key struct {
	name     string
	required bool
	// hint says what to write for a required key that is missing.
	hint string
	// mistakenFor is a word that other tools use for this key.
	mistakenFor string
	// hidden keys are accepted, but never suggested.
	hidden bool
	read   reader
}

// decodeObject hands each member of a JSON object to its key's reader. Keys
// match in any letter case, and a blank value is the same as none.
func decodeObject(raw []byte, path *field.Path, keys []key) mistakes {
	if len(raw) > maxSpecBytes {
		return mistakes{field.TooLong(path, nil, maxSpecBytes)}
	}
	var members map[string]json.RawMessage
	if len(raw) > 0 && json.Unmarshal(raw, &members) != nil {
		return mistakes{field.TypeInvalid(path, field.OmitValueType{}, "must be an object of keys and values")}
	}

	var found mistakes
	spellings := map[string][]string{}
	for _, typed := range slices.Sorted(maps.Keys(members)) {
		i := slices.IndexFunc(keys, func(k key) bool { return strings.EqualFold(k.name, tidy(typed)) })
		switch {
		case i < 0:
			// The value stays out of the message: under a misspelt key it may be a secret.
			hint := fmt.Sprintf("unknown key; did you mean %q?", nearestKey(typed, keys))
			found = append(found, field.Forbidden(path.Child(shorten(typed)), hint))
		case !value(members[typed]).blank():
			spellings[keys[i].name] = append(spellings[keys[i].name], typed)
		}
	}
	for _, k := range keys {
		found = append(found, k.decode(path, spellings[k.name], members)...)
	}
	return found
}

func (k key) decode(parent *field.Path, spellings []string, members map[string]json.RawMessage) mistakes {
	if len(spellings) == 0 {
		if k.required {
			return mistakes{field.Required(parent.Child(k.name), k.hint)}
		}
		return nil
	}
	raw := members[spellings[0]]
	for _, other := range spellings[1:] {
		if !bytes.Equal(raw, members[other]) {
			return mistakes{field.Forbidden(parent.Child(k.name), fmt.Sprintf("given as both %q and %q, with different values", spellings[0], other))}
		}
	}
	return k.read.decode(value(raw), parent.Child(spellings[0]))
}
