package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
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

// nearestKey guesses the key that was meant: a slip of the finger first, then
// a part of a key or another tool's word for it, then the fewest edits.
func nearestKey(typed string, keys []key) string {
	typed = strings.ToLower(shorten(typed))
	distance := func(k key) int {
		known := strings.ToLower(k.name)
		edits := levenshtein.ComputeDistance(typed, known)
		switch {
		case edits == 1:
			return 0
		case k.mistakenFor != "" && strings.Contains(typed, k.mistakenFor):
			return 1
		case strings.HasPrefix(known, typed):
			return 1
		case strings.Contains(known, typed) || strings.Contains(typed, known):
			return min(edits, 3)
		}
		return edits
	}
	visible := slices.DeleteFunc(slices.Clone(keys), func(k key) bool { return k.hidden })
	return slices.MinFunc(visible, func(a, b key) int { return distance(a) - distance(b) }).name
}

// resembles reports whether typed looks like a misspelling of name.
func resembles(typed, name string) bool {
	edits := levenshtein.ComputeDistance(strings.ToLower(shorten(typed)), strings.ToLower(name))
	return edits > 0 && edits <= len(name)/3
}

// mistakes is everything wrong with one input.
type mistakes field.ErrorList

func (m mistakes) asError() error {
	if len(m) == 0 {
		return nil
	}
	return m
}

// withoutBrackets turns dataDisks[0].size into dataDisks.0.size.
var withoutBrackets = strings.NewReplacer("[", ".", "]", "")

// Error avoids ErrorList's own aggregate, whose square brackets MCM would take
// for part of its error encoding.
func (m mistakes) Error() string {
	var lines []string
	for _, mistake := range m[:min(len(m), maxMistakes)] {
		lines = append(lines, withoutBrackets.Replace(mistake.Field)+": "+mistake.ErrorBody())
	}
	if len(m) > maxMistakes {
		lines = append(lines, fmt.Sprintf("and %d more", len(m)-maxMistakes))
	}
	return strings.Join(lines, "; ")
}
