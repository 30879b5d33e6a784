package main

import "encoding/json"

// schema is as much of JSON Schema, draft 7, as a class needs.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	// AdditionalProperties is false, or a schema.
	AdditionalProperties json.RawMessage `json:"additionalProperties,omitempty"`
}

func renderSchema(spec valueType) ([]byte, error) {
	providerSpec := schemaOf(spec)
	for _, ignored := range ignoredKeys {
		for _, name := range ignored.names {
			providerSpec.Properties[name] = &schema{Description: ignored.description}
		}
	}
	text, err := json.MarshalIndent(schema{
		Dialect:     "http://json-schema.org/draft-07/schema#",
		Description: "A MachineClass for VMware Cloud Director, in the canonical spelling. Generated from pkg/api/v1alpha1 by go generate ./pkg/api/...",
		Properties:  map[string]*schema{"providerSpec": providerSpec},
	}, "", "  ")
	return append(text, '\n'), err
}

func schemaOf(t valueType) *schema {
	s := &schema{Type: t.accepts, Enum: t.choices}
	if t.item != nil {
		s.Items = schemaOf(*t.item)
	}
	if t.entry != nil {
		s.AdditionalProperties, _ = json.Marshal(schemaOf(*t.entry)) // A schema holds nothing that could fail to marshal.
	}
	if t.keys != nil {
		s.Properties, s.AdditionalProperties = map[string]*schema{}, json.RawMessage("false")
	}
	for _, k := range t.keys {
		s.Properties[k.name] = schemaOf(k.valueType)
		s.Properties[k.name].Description = k.description
		if k.required {
			s.Required = append(s.Required, k.name)
		}
	}
	return s
}
