package api

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// reader checks one JSON value and stores it. Its errors say what is wrong, and what to write instead.
type reader struct {
	decode func(value, *field.Path) fieldErrors
	shape
}

// shape lists the keys and choices that a reader takes, so that a test can compare them with those of package v1alpha1.
type shape struct {
	choices []string
	members []key
	// item is the shape of a list's items.
	item *shape
}

// singleValue makes a reader for a value that has no keys or items of its own.
func singleValue(read func(value) error) reader {
	return reader{decode: func(v value, path *field.Path) fieldErrors {
		if err := read(v); err != nil {
			return invalid(path, err.Error())
		}
		return nil
	}}
}

// object reads a JSON object with the given keys.
func object(keys []key) reader {
	return reader{
		shape:  shape{members: keys},
		decode: func(v value, path *field.Path) fieldErrors { return decodeObject(v, path, keys) },
	}
}

// orShortForm lets a single value stand for the object, as in "repair: false" for "repair: {enabled: false}".
func (r reader) orShortForm(short reader) reader {
	long := r.decode
	r.decode = func(v value, path *field.Path) fieldErrors {
		if v[0] == '{' {
			return long(v, path)
		}
		return short.decode(v, path)
	}
	return r
}

// settingFlag also sets a flag if the key is given, so that its value can be told from a default.
func (r reader) settingFlag(given *bool) reader {
	decode := r.decode
	r.decode = func(v value, path *field.Path) fieldErrors {
		*given = true
		return decode(v, path)
	}
	return r
}

// listOf reads a list of up to maximum items. A value that is not a list is read as a list of that one item.
func listOf[T any](dst *[]T, maximum int, item func(*T) reader) reader {
	itemShape := item(new(T)).shape
	return reader{shape: shape{item: &itemShape}, decode: func(v value, path *field.Path) (errs fieldErrors) {
		var items []json.RawMessage
		if json.Unmarshal(v, &items) != nil {
			items = []json.RawMessage{json.RawMessage(v)}
		}
		if len(items) > maximum {
			return fieldErrors{field.TooMany(path, len(items), maximum)}
		}
		*dst = make([]T, len(items))
		for i, raw := range items {
			if value(raw).blank() {
				errs = append(errs, field.Required(path.Index(i), "fill this item in, or remove it"))
			} else {
				errs = append(errs, item(&(*dst)[i]).decode(value(raw), path.Index(i))...)
			}
		}
		return errs
	}}
}

// optional reads a value into a new variable, and points dst to it. After an error, dst stays nil.
func optional[T any](dst **T, readInto func(*T) reader) reader {
	parsed := new(T)
	r := readInto(parsed)
	return reader{shape: r.shape, decode: func(v value, path *field.Path) fieldErrors {
		errsAndWarnings := r.decode(v, path)
		if errs, _ := errsAndWarnings.splitWarnings(); len(errs) == 0 {
			*dst = parsed
		}
		return errsAndWarnings
	}}
}

// warnUnlessText also warns if the value is a number or a boolean, which YAML may have changed.
// It cannot refuse such a value, since classes that have one are in use.
func (r reader) warnUnlessText() reader {
	decode := r.decode
	r.decode = func(v value, path *field.Path) fieldErrors {
		errs := decode(v, path)
		if kind := v.nonTextKind(); kind != "" && len(errs) == 0 {
			return warning(path, fmt.Sprintf("is a %s where text belongs, and is read as %q, which may not be what was typed; put it in quotes", kind, string(v)))
		}
		return errs
	}
	return r
}
