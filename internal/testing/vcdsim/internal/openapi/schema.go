package openapi

import (
	"maps"
	"slices"
	"strings"
)

// schema is a JSON schema, in the form that package jsonschema takes.
type schema = map[string]any

// closeAll returns the definitions with unknown fields forbidden, which VMware's file nowhere does.
func closeAll(definitions map[string]schema, newerFields map[string][]string) schema {
	closed := schema{}
	for name, definition := range definitions {
		merged := merge(definition, definitions)
		properties, _ := merged["properties"].(schema)
		for _, field := range newerFields[name] {
			if properties != nil && properties[field] == nil {
				properties[field] = schema{}
			}
		}
		for field, property := range properties {
			if isFreeForm(property) {
				properties[field] = schema{"type": "object"}
			}
		}
		// The file gives its enumerations of strings the type object.
		if merged["enum"] != nil {
			delete(merged, "type")
		}
		closed[name] = forbidUnknown(merged)
	}
	return closed
}

// isFreeForm reports whether a property is a "map of objects", by which the file means an object with any content.
func isFreeForm(property any) bool {
	s, _ := property.(schema)
	values, _ := s["additionalProperties"].(schema)
	return values["type"] == "object" && !namesFields(values)
}

func namesFields(s schema) bool {
	properties, _ := s["properties"].(schema)
	return len(properties) > 0
}

// merge joins the parts of an allOf into one schema, since each part would else forbid the fields of the others.
func merge(s schema, definitions map[string]schema) schema {
	merged, properties := maps.Clone(s), schema{}
	delete(merged, "allOf")
	delete(merged, "required")
	parts, _ := s["allOf"].([]any)
	var required []any
	take := func(part schema) {
		more, _ := part["properties"].(schema)
		maps.Copy(properties, more)
		names, _ := part["required"].([]any)
		for _, name := range names {
			if !slices.Contains(required, name) {
				required = append(required, name)
			}
		}
	}
	for _, item := range parts {
		part, _ := item.(schema)
		if ref, isRef := part["$ref"].(string); isRef {
			part = definitions[strings.TrimPrefix(ref, "#/definitions/")]
		}
		take(merge(part, definitions))
	}
	take(s)
	if len(properties) > 0 {
		merged["type"], merged["properties"] = "object", properties
	}
	if len(required) > 0 {
		merged["required"] = required
	}
	return merged
}

// forbidUnknown closes an object that names its fields. One that names none, such as the content of a defined entity,
// stays open.
func forbidUnknown(s schema) schema {
	if namesFields(s) && s["additionalProperties"] == nil {
		s["additionalProperties"] = false
	}
	return s
}

// dropNulls removes the fields that are null. VCD sends and takes them, but the file marks nothing as nullable.
func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, field any) bool { return field == nil })
		for _, field := range value {
			dropNulls(field)
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}
