package spi

import (
	"bytes"
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"slices"
)

// sectionEdit is a change to one of an entity's XML sections. VCD replaces a
// section whole, so the edit is made in VCD's own text: a round trip through Go
// types would drop whatever they do not know.
type sectionEdit struct {
	path        string
	root        string
	contentType string
	// edit returns the new text of the section's content. Its children are those that are there.
	edit func(children []child) ([]byte, error)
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
	return rewrite(section, e.edit)
}

// child is an element, or the text or comment between two.
type child struct {
	xml.StartElement
	text []byte
}

func (c child) attribute(name string) string {
	for _, attribute := range c.Attr {
		if attribute.Name.Local == name {
			return attribute.Value
		}
	}
	return ""
}

// replacing returns an edit that removes the children that match, if drop is not nil, and adds text after the rest.
func replacing(drop func(child) bool, add []byte) func([]child) ([]byte, error) {
	return func(children []child) (content []byte, _ error) {
		for _, c := range children {
			if drop == nil || !drop(c) {
				content = append(content, c.text...)
			}
		}
		return append(content, add...), nil
	}
}

// rewrite replaces the content of an element.
func rewrite(element []byte, edit func([]child) ([]byte, error)) ([]byte, error) {
	decoder := xml.NewDecoder(bytes.NewReader(element))
	if _, err := rootElement(decoder); err != nil {
		return nil, err
	}
	head := element[:decoder.InputOffset()]
	if open, empty := bytes.CutSuffix(head, []byte("/>")); empty {
		name := bytes.Fields(open[bytes.LastIndexByte(open, '<')+1:])[0]
		return rewrite(fmt.Appendf(nil, "%s></%s>", open, name), edit)
	}

	var children []child
	for {
		from := decoder.InputOffset()
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		var next child
		switch token := token.(type) {
		case xml.EndElement:
			content, err := edit(children)
			return slices.Concat(head, content, element[from:]), err
		case xml.StartElement:
			if err := decoder.Skip(); err != nil {
				return nil, err
			}
			next.StartElement = token
		}
		next.text = element[from:decoder.InputOffset()]
		children = append(children, next)
	}
}
