package vcdsim

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"strings"
)

const (
	nsVCloud   = "http://www.vmware.com/vcloud/v1.5"
	nsVersions = "http://www.vmware.com/vcloud/versions"
	nsOVF      = "http://schemas.dmtf.org/ovf/envelope/1"
	nsRASD     = "http://schemas.dmtf.org/wbem/wscim/1/cim-schema/2/CIM_ResourceAllocationSettingData"
	nsVSSD     = "http://schemas.dmtf.org/wbem/wscim/1/cim-schema/2/CIM_VirtualSystemSettingData"
	nsVMW      = "http://www.vmware.com/schema/ovf"
	nsXSI      = "http://www.w3.org/2001/XMLSchema-instance"
)

// element is a node of an XML reply. Replies are not marshalled from structs
// because encoding/xml cannot choose prefixes, and clients that send a section
// back as they got it depend on them.
type element struct {
	name     string
	attrs    []string
	text     string
	children []*element
}

// el makes an element with attributes given as names and values in turn.
func el(name string, attrs ...string) *element {
	return &element{name: name, attrs: attrs}
}

// leaf makes an element that holds a value, or nil if the value is empty.
func leaf(name string, value any) *element {
	text := fmt.Sprint(value)
	if text == "" {
		return nil
	}
	return &element{name: name, text: text}
}

// with adds attributes.
func (e *element) with(attrs ...string) *element {
	e.attrs = append(e.attrs, attrs...)
	return e
}

// holding sets the text.
func (e *element) holding(value any) *element {
	e.text = fmt.Sprint(value)
	return e
}

// add appends those children that are not nil.
func (e *element) add(children ...*element) *element {
	for _, child := range children {
		if child != nil {
			e.children = append(e.children, child)
		}
	}
	return e
}

// unlessEmpty returns nil for a list without entries, which VCD leaves out.
func (e *element) unlessEmpty() *element {
	if len(e.children) == 0 {
		return nil
	}
	return e
}

// declared adds the namespaces of a root element. VCD's own namespace needs a
// prefix too, for attributes of OVF elements; ns4 is the one that
// go-vcloud-director expects (ResponseVirtualHardwareSection).
func (e *element) declared() *element {
	return e.with("xmlns", nsVCloud, "xmlns:ovf", nsOVF, "xmlns:vssd", nsVSSD, "xmlns:rasd", nsRASD,
		"xmlns:vmw", nsVMW, "xmlns:ns4", nsVCloud, "xmlns:xsi", nsXSI)
}

func (e *element) document() []byte {
	b := bytes.NewBufferString(xml.Header)
	e.write(b, 0)
	return b.Bytes()
}

func (e *element) write(b *bytes.Buffer, depth int) {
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

// mediaType returns the media type of one of VCD's XML types.
func mediaType(kind string) string {
	return "application/vnd.vmware.vcloud." + kind + "+xml"
}

// ref names a resource apart from the host by which a client reaches it.
type ref struct {
	kind, path, name, urn string
}

// below returns a resource of the given kind under r.
func (r ref) below(suffix, kind string) ref {
	return ref{kind: kind, path: r.path + suffix}
}

// resource makes an element that is, or refers to, r.
func (c *call) resource(name string, r ref) *element {
	e := el(name, "href", c.base+r.path, "id", r.urn, "name", r.name)
	if r.kind != "" {
		e.with("type", mediaType(r.kind))
	}
	return e
}

func (c *call) link(rel string, r ref) *element {
	return c.resource("Link", r).with("rel", rel)
}

// section starts an OVF section of VCD's own.
func (c *call) section(name string, r ref, info string) *element {
	return c.resource(name, r).with("ovf:required", "false").add(leaf("ovf:Info", info))
}
