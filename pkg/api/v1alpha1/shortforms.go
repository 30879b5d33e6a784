package v1alpha1

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"
)

// UnmarshalJSON reads an object, or a size. It refuses an unknown key.
func (d *DataDisk) UnmarshalJSON(data []byte) error {
	type longForm DataDisk
	return unmarshalEither(data, (*longForm)(d), &d.Size)
}

// UnmarshalJSON reads an object, or an address. It refuses an unknown key.
func (p *Proxy) UnmarshalJSON(data []byte) error {
	type longForm Proxy
	return unmarshalEither(data, (*longForm)(p), &p.HTTPProxy)
}

// UnmarshalJSON reads an object, or a method. It refuses an unknown key.
func (j *Join) UnmarshalJSON(data []byte) error {
	type longForm Join
	return unmarshalEither(data, (*longForm)(j), &j.Method)
}

// UnmarshalJSON reads an object, or a boolean. It refuses an unknown key.
func (r *Repair) UnmarshalJSON(data []byte) error {
	type longForm Repair
	return unmarshalEither(data, (*longForm)(r), &r.Enabled)
}

// UnmarshalJSON reads a list whose items are objects or names of networks. It refuses an unknown key.
//
// NIC itself must not have this method: ProviderSpec embeds a NIC, and would inherit it.
func (n *NICs) UnmarshalJSON(data []byte) error {
	return unmarshalItems(data, (*[]NIC)(n), func(nic *NIC) *string { return &nic.NetworkName })
}

// UnmarshalJSON reads a list whose items are objects or numbers of ports. It refuses an unknown key.
//
// EndpointPort itself must not have this method, since Endpoint embeds one.
func (p *EndpointPorts) UnmarshalJSON(data []byte) error {
	return unmarshalItems(data, (*[]EndpointPort)(p), func(port *EndpointPort) *int32 { return &port.Port })
}

// unmarshalItems reads a list. An item that is no object goes into the field that short returns.
func unmarshalItems[Item, Short any](data []byte, list *[]Item, short func(*Item) *Short) error {
	var raw []json.RawMessage
	if err := json.Unmarshal(data, &raw); err != nil {
		return err
	}
	var items []Item
	for _, text := range raw {
		var item Item
		if err := unmarshalEither(text, &item, short(&item)); err != nil {
			return err
		}
		items = append(items, item)
	}
	*list = items
	return nil
}

// UnmarshalJSON reads a list, or one text with commas.
func (h *Hosts) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*[]string)(h))
	}
	*h = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	return nil
}

// UnmarshalJSON reads text, or an object, which it turns into YAML text.
func (c *CloudConfig) UnmarshalJSON(data []byte) error {
	if !isObject(data) {
		return json.Unmarshal(data, (*string)(c))
	}
	text, err := yaml.JSONToYAML(data)
	// The controller takes an empty object for no cloud-config, but would add the text "{}" to the user data.
	if string(text) == "{}\n" {
		text = nil
	}
	*c = CloudConfig(text)
	return err
}

// unmarshalEither reads an object into long, and any other value into short.
//
// It always refuses an unknown key. A caller's strict decoder cannot pass that wish on to an
// UnmarshalJSON method, and would otherwise lose a misspelt key without a word.
func unmarshalEither[Long, Short any](data []byte, long *Long, short *Short) error {
	if !isObject(data) {
		return json.Unmarshal(data, short)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(long)
}

func isObject(data []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) }
