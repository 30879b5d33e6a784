package collection

import (
	"bytes"
	"encoding/json"
	"maps"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// fields are the members of a JSON object.
type fields map[string]json.RawMessage

// document is an object as VCD has sent it, along with our view of it. A PUT replaces the whole
// object, so sending only our view would remove what a person or a later VCD has added.
type document[T any] struct {
	raw   fields
	value T
}

func parseDocument[T any](body []byte, id string) (document[T], error) {
	var d document[T]
	var named struct {
		ID string `json:"id"`
	}
	if json.Unmarshal(body, &d.raw) != nil || json.Unmarshal(body, &d.value) != nil || json.Unmarshal(body, &named) != nil || named.ID != id {
		return document[T]{}, rest.Errorf(rest.ErrUnavailable, "expected %s from VCD, but got %s", id, rest.Excerpt(body))
	}
	return d, nil
}

// version returns nil for a kind of object that has none.
func (d document[T]) version() []byte { return d.raw["version"] }

// edited returns the document with the fields that edit has changed, or nil if there are none.
func (d document[T]) edited(edit func(*T) error) ([]byte, error) {
	before, err := fieldsOf(d.value)
	if err != nil {
		return nil, err
	}
	if err := edit(&d.value); err != nil {
		return nil, err
	}
	after, err := fieldsOf(d.value)
	if err != nil {
		return nil, err
	}

	merged, changed := maps.Clone(d.raw), false
	for name, value := range after {
		if !bytes.Equal(before[name], value) {
			merged[name], changed = value, true
		}
	}
	for name := range before {
		if after[name] == nil {
			delete(merged, name)
			changed = true
		}
	}
	if !changed {
		return nil, nil
	}
	return json.Marshal(merged)
}

func fieldsOf[T any](value T) (fields, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var f fields
	err = json.Unmarshal(body, &f)
	return f, err
}
