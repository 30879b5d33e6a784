package helm

import (
	"encoding/json"
	"errors"
	"reflect"
)

// Values is what a values file holds. Anything that encodes as JSON may be in it.
type Values = map[string]any

// Merge lays override over base, as Helm does with two values files: maps are merged, and all else
// is replaced. A null is kept, so that it removes the chart's default. The result is a deep copy.
func Merge(base, override Values) Values {
	merged := make(Values, len(base))
	for key, value := range base {
		merged[key] = clone(value)
	}
	for key, value := range override {
		value = clone(value)
		below, belowIsMap := merged[key].(Values)
		if above, isMap := value.(Values); isMap && belowIsMap {
			value = Merge(below, above)
		}
		merged[key] = value
	}
	return merged
}

// clone returns a deep copy of a value. It turns typed maps, slices and structs into untyped ones, so that Merge can
// merge them.
func clone(value any) any {
	switch value := value.(type) {
	case Values:
		return Merge(value, nil)
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = clone(item)
		}
		return list
	}
	switch reflect.ValueOf(value).Kind() {
	case reflect.Map, reflect.Slice, reflect.Struct, reflect.Pointer:
		var untyped any
		if err := recode(value, &untyped); err == nil {
			return untyped
		}
	default:
	}
	return value
}

// asPlainValues returns a copy that has only the types which a values file yields, since templates count on those.
func asPlainValues(values Values) (Values, error) {
	var untyped Values
	if err := recode(Merge(values, nil), &untyped); err != nil {
		return nil, errors.New("the values cannot be encoded as JSON")
	}
	return untyped, nil
}

func recode(from, to any) error {
	encoded, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, to)
}
