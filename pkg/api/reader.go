package api

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// reader checks a value and stores it. Its mistakes say what is wrong and what to write instead.
type reader struct {
	decode func(value, *field.Path) mistakes
	shape
}

// shape lists the keys and choices that a reader takes, so that a test can compare them with those of package v1alpha1.
type shape struct {
	choices []string
	members []key
	// item is the shape of a list's items.
	item *shape
}

// leaf makes a reader of a function for a value without parts.
func leaf(read func(value) error) reader {
	return reader{decode: func(v value, path *field.Path) mistakes {
		if err := read(v); err != nil {
			return invalid(path, err.Error())
		}
		return nil
	}}
}

func object(keys []key) reader {
	return reader{
		shape:  shape{members: keys},
		decode: func(v value, path *field.Path) mistakes { return decodeObject(v, path, keys) },
	}
}

// orShort lets a single value stand for an object.
func (r reader) orShort(short reader) reader {
	long := r.decode
	r.decode = func(v value, path *field.Path) mistakes {
		if v[0] == '{' {
			return long(v, path)
		}
		return short.decode(v, path)
	}
	return r
}

// noting also records that the key was given.
func (r reader) noting(given *bool) reader {
	decode := r.decode
	r.decode = func(v value, path *field.Path) mistakes {
		*given = true
		return decode(v, path)
	}
	return r
}

// listOf takes a lone item for a list of one.
func listOf[T any](dst *[]T, most int, item func(*T) reader) reader {
	itemShape := item(new(T)).shape
	return reader{shape: shape{item: &itemShape}, decode: func(v value, path *field.Path) (found mistakes) {
		var items []json.RawMessage
		if json.Unmarshal(v, &items) != nil {
			items = []json.RawMessage{json.RawMessage(v)}
		}
		if len(items) > most {
			return mistakes{field.TooMany(path, len(items), most)}
		}
		*dst = make([]T, len(items))
		for i, raw := range items {
			if value(raw).blank() {
				found = append(found, field.Required(path.Index(i), "fill this item in, or remove it"))
			} else {
				found = append(found, item(&(*dst)[i]).decode(value(raw), path.Index(i))...)
			}
		}
		return found
	}}
}

func optional[T any](dst **T, readInto func(*T) reader) reader {
	parsed := new(T)
	r := readInto(parsed)
	return reader{shape: r.shape, decode: func(v value, path *field.Path) mistakes {
		found := r.decode(v, path)
		if errs, _ := found.split(); len(errs) == 0 {
			*dst = parsed
		}
		return found
	}}
}

// wantingText also warns of a number or boolean. It cannot refuse one, since classes that have one are in use.
func (r reader) wantingText() reader {
	decode := r.decode
	r.decode = func(v value, path *field.Path) mistakes {
		found := decode(v, path)
		if kind := v.notText(); kind != "" && len(found) == 0 {
			return warning(path, fmt.Sprintf("is a %s where text belongs, and is read as %q, which may not be what was typed; put it in quotes", kind, string(v)))
		}
		return found
	}
	return r
}
