package vcdsim

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// The limits are those of the VCD API Programming Guide, on metadata limits.
const (
	maxMetadataKey      = 256
	maxMetadataEntries  = 1024
	maxMetadataBytes    = 128 << 10
	maxSearchableLength = 1000
)

const stringValue = "MetadataStringValue"

// metadataTypes maps the type of a value to its name in a query filter.
var metadataTypes = map[string]string{
	stringValue: "STRING", "MetadataNumberValue": "NUMBER", "MetadataBooleanValue": "BOOLEAN", "MetadataDateTimeValue": "DATETIME",
}

// metadata holds the GENERAL domain, the only one that a tenant can write. A
// change replaces the map, so copies of a VM and query rows can share it.
type metadata map[string]typedValue

type typedValue struct {
	Type  string `xml:"type,attr"`
	Value string `xml:"Value"`
}

type metadataParams struct {
	Entries []struct {
		Domain string     `xml:"Domain"`
		Key    string     `xml:"Key"`
		Value  typedValue `xml:"TypedValue"`
	} `xml:"MetadataEntry"`
}

// merged returns m with the entries of a request added.
func (m metadata) merged(c *call) (metadata, *refusal) {
	params, no := decode[metadataParams](c)
	if no != nil {
		return nil, no
	}
	next := maps.Clone(m)
	for _, entry := range params.Entries {
		switch {
		case entry.Domain == "SYSTEM":
			return nil, forbidden("METADATA_SYSTEM_EDIT", c.target)
		case entry.Domain != "" && entry.Domain != "GENERAL":
			return nil, invalid("Invalid metadata domain %q.", entry.Domain)
		case metadataTypes[entry.Value.Type] == "":
			return nil, invalid("Invalid metadata type %q.", entry.Value.Type)
		case entry.Key == "" || utf8.RuneCountInString(entry.Key) > maxMetadataKey || strings.Contains(entry.Key, ";"):
			return nil, badRequest(`Invalid metadata key "%s".`, entry.Key)
		}
		next[entry.Key] = entry.Value
	}
	return next, require(len(next) <= maxMetadataEntries && next.size() <= maxMetadataBytes,
		badRequest("An object can have %d metadata entries of %d bytes in all.", maxMetadataEntries, maxMetadataBytes))
}

func (m metadata) size() (total int) {
	for key, typed := range m {
		total += len(key) + len(typed.Value)
	}
	return total
}

// entries adds to parent those of the keys that have a value.
func (m metadata) entries(parent *element, keys []string) *element {
	for _, key := range keys {
		if typed, ok := m[key]; ok {
			parent.add(el("MetadataEntry").add(
				leaf("Key", key),
				el("TypedValue", "xsi:type", typed.Type).add(el("Value").holding(typed.Value)),
			))
		}
	}
	return parent
}

func getMetadata(c *call, e *entity) (reply, *refusal) {
	root := c.resource("Metadata", e.ref().below("/metadata", "metadata"))
	return c.ok("metadata", e.metadata.entries(root, slices.Sorted(maps.Keys(e.metadata))))
}

func getVMMetadata(c *call, v *vm) (reply, *refusal) { return getMetadata(c, &v.entity) }

func getVAppMetadata(c *call, app *vApp) (reply, *refusal) { return getMetadata(c, &app.entity) }

func (s *Simulator) mergeVMMetadata(c *call, v *vm) (reply, *refusal) {
	next, no := v.metadata.merged(c)
	return s.startOnVM(c, v, opMetadata, func() *refusal {
		v.metadata = next
		return nil
	}, no)
}

func (s *Simulator) mergeVAppMetadata(c *call, app *vApp) (reply, *refusal) {
	next, no := app.metadata.merged(c)
	if no != nil {
		return reply{}, no
	}
	return s.startOnVApp(c, app, opMetadata, func() *refusal {
		app.metadata = next
		return nil
	})
}
