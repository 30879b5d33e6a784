package xmledit

import (
	"bytes"
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// sectionEdit is a change to one of an entity's XML sections. VCD replaces a
// section whole, so the edit is made in VCD's own text: a round trip through Go
// types would drop whatever they do not know.
type Section struct {
	Path        string
	Root        string
	ContentType string
	// edit returns the new text of the section's content. Its children are those that are there.
	Edit func(children []Child) ([]byte, error)
}

func Apply(ctx context.Context, c *rest.Client, edit Section) error {
	current, err := c.Send(ctx, rest.Get(edit.Path))
	if err != nil {
		return err
	}
	edited, err := edit.ApplyTo(current)
	if err != nil {
		return err
	}
	return c.Run(ctx, rest.Request{Method: http.MethodPut, Path: edit.Path, ContentType: edit.ContentType, Body: edited})
}

func (e Section) ApplyTo(section []byte) ([]byte, error) {
	if _, err := rest.Decode[struct{}](section, e.Root); err != nil {
		return nil, err
	}
	return Rewrite(section, e.Edit)
}

// child is an element, or the text or comment between two.
type Child struct {
	xml.StartElement
	Text []byte
}

func (c Child) Attribute(name string) string {
	for _, attribute := range c.Attr {
		if attribute.Name.Local == name {
			return attribute.Value
		}
	}
	return ""
}

// replacing returns an edit that removes the children that match, if drop is not nil, and adds text after the rest.
func Replacing(drop func(Child) bool, add []byte) func([]Child) ([]byte, error) {
	return func(children []Child) (content []byte, _ error) {
		for _, c := range children {
			if drop == nil || !drop(c) {
				content = append(content, c.Text...)
			}
		}
		return append(content, add...), nil
	}
}

// rewrite replaces the content of an element.
func Rewrite(element []byte, edit func([]Child) ([]byte, error)) ([]byte, error) {
	decoder := xml.NewDecoder(bytes.NewReader(element))
	if _, err := rest.RootElement(decoder); err != nil {
		return nil, err
	}
	head := element[:decoder.InputOffset()]
	if open, empty := bytes.CutSuffix(head, []byte("/>")); empty {
		name := bytes.Fields(open[bytes.LastIndexByte(open, '<')+1:])[0]
		return Rewrite(fmt.Appendf(nil, "%s></%s>", open, name), edit)
	}

	var children []Child
	for {
		from := decoder.InputOffset()
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		var next Child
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
		next.Text = element[from:decoder.InputOffset()]
		children = append(children, next)
	}
}
