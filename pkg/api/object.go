package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext"
)

// maxSpecBytes is the size limit of a providerSpec.
const maxSpecBytes = 256 << 10

// key describes one key of a JSON object.
type key struct {
	name     string
	required bool
	// hint says what to write for a required key that is missing.
	hint string
	// otherToolsWord is what other tools call this key. A user who writes that word is pointed to this key.
	otherToolsWord string
	// hidden is true of a key that is accepted, but never suggested in the place of an unknown one.
	hidden bool
	read   reader
}

// decodeObject hands each member of a JSON object to its key's reader. Keys
// match in any letter case, and a blank value is the same as none.
func decodeObject(raw []byte, path *field.Path, keys []key) fieldErrors {
	if len(raw) > maxSpecBytes {
		return fieldErrors{field.TooLong(path, nil, maxSpecBytes)}
	}
	var members map[string]json.RawMessage
	if len(raw) > 0 && json.Unmarshal(raw, &members) != nil {
		return fieldErrors{field.TypeInvalid(path, field.OmitValueType{}, "must be an object of keys and values")}
	}

	var errs fieldErrors
	// One key may be given several times, each time in another letter case.
	spellings := map[string][]string{}
	for _, typed := range slices.Sorted(maps.Keys(members)) {
		i := slices.IndexFunc(keys, func(k key) bool { return strings.EqualFold(k.name, usertext.Trim(typed)) })
		switch {
		case i < 0:
			// The value stays out of the message: under a misspelt key it may be a secret.
			hint := fmt.Sprintf("unknown key; did you mean %q?", nearestKey(typed, keys))
			errs = append(errs, field.Forbidden(path.Child(usertext.Truncate(typed)), hint))
		case !value(members[typed]).blank():
			spellings[keys[i].name] = append(spellings[keys[i].name], typed)
		}
	}
	for _, k := range keys {
		errs = append(errs, k.decode(path, spellings[k.name], members)...)
	}
	return errs
}

// decode reads the key from the members of its object. spellings holds the names under which it stands there.
func (k key) decode(parent *field.Path, spellings []string, members map[string]json.RawMessage) fieldErrors {
	if len(spellings) == 0 {
		if k.required {
			return fieldErrors{field.Required(parent.Child(k.name), k.hint)}
		}
		return nil
	}
	raw := members[spellings[0]]
	for _, other := range spellings[1:] {
		if !bytes.Equal(raw, members[other]) {
			return fieldErrors{field.Forbidden(parent.Child(k.name), fmt.Sprintf("given as both %q and %q, with different values; remove one", spellings[0], other))}
		}
	}
	return k.read.decode(value(raw), parent.Child(spellings[0]))
}
