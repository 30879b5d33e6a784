package manifest

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
)

// findInvalidField returns the path of the first field that does not decode, and the error for that field alone.
//
// The decoder's error names no field if the mistake is in a quantity, a duration or base64. So each
// field is decoded again in an otherwise empty object, until one of them fails.
func findInvalidField(value json.RawMessage, decode func(json.RawMessage) error) (Path, error) {
	wholeErr := decode(value)
	if wholeErr == nil {
		return nil, nil
	}
	var (
		members map[string]json.RawMessage
		items   []json.RawMessage
	)
	// If not even an empty object or list decodes here, the value is wrong as a whole, and none of its parts is to blame.
	if json.Unmarshal(value, &members) == nil && decode([]byte("{}")) == nil {
		for _, key := range slices.Sorted(maps.Keys(members)) {
			path, err := findInvalidField(members[key], func(part json.RawMessage) error {
				alone, _ := json.Marshal(map[string]json.RawMessage{key: part}) // The part is valid JSON.
				return decode(alone)
			})
			if err != nil {
				return append(Path{key}, path...), err
			}
		}
	} else if json.Unmarshal(value, &items) == nil && decode([]byte("[]")) == nil {
		for i, item := range items {
			path, err := findInvalidField(item, func(part json.RawMessage) error { return decode(slices.Concat([]byte("["), part, []byte("]"))) })
			if err != nil {
				return append(Path{strconv.Itoa(i)}, path...), err
			}
		}
	}
	return nil, wholeErr
}

// adviceFor says what a field must hold. It never repeats the decoder's words, which can quote a password.
func adviceFor(path Path, err error) string {
	field := path.String()
	isSecretData := len(path) == 2 && path[0] == "data"
	if isSecretData || errors.As(err, new(base64.CorruptInputError)) {
		return field + " must be base64, as all values under data; put plain text under stringData"
	}
	if errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrSuffix) || errors.Is(err, resource.ErrNumeric) {
		return field + " must be a Kubernetes quantity, such as 4, 500m or 8Gi, with no B and no space"
	}
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return field + " must be a length of time such as 20m, or a time such as 2030-01-31T18:00:00Z, whichever the field takes"
	}
	gotCollection := mismatch.Value == "object" || mismatch.Value == "array"
	switch kind := mismatch.Type.Kind(); {
	case kind == reflect.String && gotCollection:
		return field + " must be text, not a list or an object; put a value that begins with a bracket in quotes"
	case kind == reflect.String:
		// Such a value cannot simply be taken as text. YAML has already turned a password such as 0123
		// into 83, and a login with a wrong password can lock the account.
		return "put the value of " + field + " in quotes, since YAML takes it for a number or a boolean"
	case kind == reflect.Bool:
		return field + " must be true or false, without quotes"
	case kind == reflect.Slice:
		return field + " must be a list"
	case kind == reflect.Map || kind == reflect.Struct:
		return field + " must be an object of keys and values"
	}
	return field + " must be a whole number, without quotes"
}
