// Package metadata holds the key-value pairs that VCD keeps on an object, with their limits and their XML.
package metadata

import (
	"maps"
	"strings"
	"unicode/utf8"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

// The limits are those of the VCD API Programming Guide, on metadata limits.
const (
	maxKeyLength        = 256
	maxEntries          = 1024
	maxBytes            = 128 << 10
	MaxSearchableLength = 1000
)

// StringValue is the type of a value that is text.
const StringValue = "MetadataStringValue"

// TypeNames maps the type of a value to its name in a query filter.
var TypeNames = map[string]string{
	StringValue: "STRING", "MetadataNumberValue": "NUMBER", "MetadataBooleanValue": "BOOLEAN", "MetadataDateTimeValue": "DATETIME",
}

// Map holds the GENERAL domain, the only one that a tenant can write. A
// change replaces the map, so copies of a VM and query rows can share it.
type Map map[string]TypedValue

// TypedValue is a value with its type.
type TypedValue struct {
	Type  string `xml:"type,attr"`
	Value string `xml:"Value"`
}

// Entry is a key with its value. In the body of a request for one key it has no Key, since that is in the path.
type Entry struct {
	Domain string     `xml:"Domain"`
	Key    string     `xml:"Key"`
	Value  TypedValue `xml:"TypedValue"`
}

// Update is the body of a request that adds or changes entries.
type Update struct {
	Entries []Entry `xml:"MetadataEntry"`
	// Removed holds the keys that a DELETE takes away.
	Removed []string `xml:"-"`
}

// Merged returns a copy of m with the changes of a request. The object's ID only serves for a refusal.
func (m Map) Merged(params Update, objectID string) (Map, *refusal.Refusal) {
	next := maps.Clone(m)
	for _, entry := range params.Entries {
		switch {
		case entry.Domain == "SYSTEM":
			return nil, refusal.Forbidden("METADATA_SYSTEM_EDIT", objectID)
		case entry.Domain != "" && entry.Domain != "GENERAL":
			return nil, refusal.Invalid("Invalid metadata domain %q.", entry.Domain)
		case TypeNames[entry.Value.Type] == "":
			return nil, refusal.Invalid("Invalid metadata type %q.", entry.Value.Type)
		case entry.Key == "" || utf8.RuneCountInString(entry.Key) > maxKeyLength || strings.Contains(entry.Key, ";"):
			return nil, refusal.BadRequest(`Invalid metadata key "%s".`, entry.Key)
		}
		next[entry.Key] = entry.Value
	}
	for _, key := range params.Removed {
		delete(next, key)
	}
	return next, refusal.Unless(len(next) <= maxEntries && next.size() <= maxBytes,
		refusal.BadRequest("An object can have %d metadata entries of %d bytes in all.", maxEntries, maxBytes))
}

func (m Map) size() (total int) {
	for key, typed := range m {
		total += len(key) + len(typed.Value)
	}
	return total
}

// Entries adds an element to parent for each of the keys that has a value, and returns parent.
func (m Map) Entries(parent *xmldoc.Element, keys []string) *xmldoc.Element {
	for _, key := range keys {
		if typed, ok := m[key]; ok {
			parent.Add(xmldoc.New("MetadataEntry").Add(xmldoc.Leaf("Key", key), typed.Element()))
		}
	}
	return parent
}

// Element renders the value.
func (v TypedValue) Element() *xmldoc.Element {
	return xmldoc.New("TypedValue", "xsi:type", v.Type).Add(xmldoc.New("Value").WithText(v.Value))
}
