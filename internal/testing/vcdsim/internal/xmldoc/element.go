// Package xmldoc builds the XML documents with which the simulator answers, and formats the references, times and media
// types in them.
package xmldoc

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"strings"
)

const (
	NSVCloud   = "http://www.vmware.com/vcloud/v1.5"
	NSVersions = "http://www.vmware.com/vcloud/versions"
	NSOVF      = "http://schemas.dmtf.org/ovf/envelope/1"
	NSRASD     = "http://schemas.dmtf.org/wbem/wscim/1/cim-schema/2/CIM_ResourceAllocationSettingData"
	NSVSSD     = "http://schemas.dmtf.org/wbem/wscim/1/cim-schema/2/CIM_VirtualSystemSettingData"
	NSVMW      = "http://www.vmware.com/schema/ovf"
	NSXSI      = "http://www.w3.org/2001/XMLSchema-instance"
)

// Element is a node of an XML reply. Replies are not marshalled from structs
// because encoding/xml cannot choose prefixes, and clients that send a section
// back as they got it depend on them.
type Element struct {
	name     string
	attrs    []string
	text     string
	children []*Element
}

// New makes an element with attributes given as names and values in turn.
func New(name string, attrs ...string) *Element {
	return &Element{name: name, attrs: attrs}
}

// Leaf makes an element that holds a value, or nil if the value is empty.
func Leaf(name string, value any) *Element {
	text := fmt.Sprint(value)
	if text == "" {
		return nil
	}
	return &Element{name: name, text: text}
}

// With adds attributes.
func (e *Element) With(attrs ...string) *Element {
	e.attrs = append(e.attrs, attrs...)
	return e
}

// WithText sets the text.
func (e *Element) WithText(value any) *Element {
	e.text = fmt.Sprint(value)
	return e
}

// Add appends those children that are not nil.
func (e *Element) Add(children ...*Element) *Element {
	for _, child := range children {
		if child != nil {
			e.children = append(e.children, child)
		}
	}
	return e
}

// UnlessEmpty returns nil for a list without entries, which VCD leaves out.
func (e *Element) UnlessEmpty() *Element {
	if len(e.children) == 0 {
		return nil
	}
	return e
}

// WithNamespaces declares the namespaces on a root element. VCD's own namespace needs a prefix too, for attributes of
// OVF elements. go-vcloud-director expects that prefix to be ns4 (ResponseVirtualHardwareSection).
func (e *Element) WithNamespaces() *Element {
	return e.With("xmlns", NSVCloud, "xmlns:ovf", NSOVF, "xmlns:vssd", NSVSSD, "xmlns:rasd", NSRASD,
		"xmlns:vmw", NSVMW, "xmlns:ns4", NSVCloud, "xmlns:xsi", NSXSI)
}

// Document returns the element as the root of a whole document.
func (e *Element) Document() []byte {
	b := bytes.NewBufferString(xml.Header)
	e.write(b, 0)
	return b.Bytes()
}

func (e *Element) write(b *bytes.Buffer, depth int) {
	indent := strings.Repeat("    ", depth)
	b.WriteString(indent + "<" + e.name)
	for i := 0; i < len(e.attrs); i += 2 {
		if e.attrs[i+1] != "" {
			b.WriteString(" " + e.attrs[i] + `="`)
			xml.Escape(b, []byte(e.attrs[i+1]))
			b.WriteByte('"')
		}
	}
	switch {
	case len(e.children) > 0:
		b.WriteString(">\n")
		for _, child := range e.children {
			child.write(b, depth+1)
		}
		b.WriteString(indent + "</" + e.name + ">\n")
	case e.text != "":
		b.WriteByte('>')
		xml.Escape(b, []byte(e.text))
		b.WriteString("</" + e.name + ">\n")
	default:
		b.WriteString("/>\n")
	}
}
