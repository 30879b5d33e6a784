// Package wire holds the JSON bodies of an edge gateway's services, with the checks that need no state. Fields, limits
// and defaults are those of VMware's OpenAPI description, version 37.2, unless a comment names another source.
package wire

import (
	"cmp"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
)

// Body is the JSON form of an object that a client can write.
type Body interface {
	// Head returns the fields that all bodies have.
	Head() *Header
	// Complete refuses a body that no correct client sends, and fills in the defaults of any other.
	Complete() *refusal.Refusal
	// Uses returns the references that keep other objects from being deleted. Some may be nil.
	Uses() []*rest.Reference
}

// Header holds the fields that all bodies have.
type Header struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`
}

func (h *Header) Head() *Header { return h }

// Version counts the changes of a rule.
type Version struct {
	Version int `json:"version"`
}

// Values is how VCD wraps most lists.
type Values[T any] struct {
	Values []T `json:"values"`
}

// newerFields returns the fields of a struct that came after an API version. Their tag "since" says when they came.
func newerFields(body reflect.Value, version string) map[string]reflect.Value {
	newer := map[string]reflect.Value{}
	for _, field := range reflect.VisibleFields(body.Type()) {
		if field.Tag.Get("since") > version {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			newer[name] = body.FieldByIndex(field.Index)
		}
	}
	return newer
}

// AsOf returns a body without the fields that an API version lacks.
func AsOf[T any](version string, body T) T {
	for _, field := range newerFields(reflect.ValueOf(&body).Elem(), version) {
		field.SetZero()
	}
	return body
}

// RefuseNewerFields refuses a body that sets a field which the API version of its request lacks.
func RefuseNewerFields[T any](version string, body T) *refusal.Refusal {
	for name, field := range newerFields(reflect.ValueOf(body), version) {
		if !field.IsZero() {
			return refusal.Invalid("Bad request: API version %s has no field %s.", version, name)
		}
	}
	return nil
}

func required(field string, present bool) *refusal.Refusal {
	return refusal.Unless(present, refusal.Invalid("Bad request: %s is required.", field))
}

func oneOf(field, value string, allowed ...string) *refusal.Refusal {
	return refusal.Unless(slices.Contains(allowed, value), refusal.Invalid("Bad request: %s is %q, and must be one of %v.", field, value, allowed))
}

func between(field string, value, least, most int) *refusal.Refusal {
	return refusal.Unless(least <= value && value <= most, refusal.Invalid("Bad request: %s is %d, and must be between %d and %d.", field, value, least, most))
}

func oneAddress(field, value string) *refusal.Refusal {
	_, err := netip.ParseAddr(value)
	return refusal.Unless(err == nil, refusal.Invalid("Bad request: %s is %q, which is no IP address.", field, value))
}

// all returns the first refusal of any item.
func all[T any](items []T, check func(*T) *refusal.Refusal) *refusal.Refusal {
	for i := range items {
		if refused := check(&items[i]); refused != nil {
			return refused
		}
	}
	return nil
}

// orDefault gives a field that was left out its default, and returns the field's value.
func orDefault[T any](field **T, value T) T {
	*field = cmp.Or(*field, &value)
	return **field
}
