package api

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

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

func invalid(path *field.Path, why string) mistakes {
	return mistakes{field.Invalid(path, field.OmitValueType{}, why)}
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

func unprintable(r rune) bool { return !unicode.IsGraphic(r) }

func unfitForXML(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || r == 0xFFFE || r == 0xFFFF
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
