package spi

import (
	"bytes"
	"context"
	"encoding/xml"
	"net/http"
)

// sectionEdit is a change to one of an entity's XML sections. VCD replaces a
// section whole, so the edit is made in VCD's own text: a round trip through Go
// types would drop whatever they do not know.
type sectionEdit struct {
	path        string
	root        string
	contentType string
	// drop names the children to remove, and add is put after the last child.
	drop string
	add  []byte
}

func (c *Client) editSection(ctx context.Context, edit sectionEdit) error {
	current, err := c.send(ctx, get(edit.path))
	if err != nil {
		return err
	}
	edited, err := edit.applyTo(current)
	if err != nil {
		return err
	}
	return c.run(ctx, request{method: http.MethodPut, path: edit.path, contentType: edit.contentType, body: edited})
}

func (e sectionEdit) applyTo(section []byte) ([]byte, error) {
	if _, err := decode[struct{}](section, e.root); err != nil {
		return nil, err
	}
	decoder := xml.NewDecoder(bytes.NewReader(section))
	if _, err := rootElement(decoder); err != nil {
		return nil, err
	}

	edited := bytes.Clone(section[:decoder.InputOffset()])
	for {
		from := decoder.InputOffset()
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		switch token := token.(type) {
		case xml.EndElement:
			return append(append(edited, e.add...), section[from:]...), nil
		case xml.StartElement:
			if err := decoder.Skip(); err != nil {
				return nil, err
			}
			if token.Name.Local == e.drop {
				continue
			}
		}
		edited = append(edited, section[from:decoder.InputOffset()]...)
	}
}
