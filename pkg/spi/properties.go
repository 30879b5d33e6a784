package spi

import (
	"context"
	"encoding/xml"
	"maps"
	"slices"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
)

// ovfProperty declares its own prefix, since it is put into a document whose prefixes VCD chose.
type ovfProperty struct {
	XMLName      xml.Name `xml:"ovf:Property"`
	Ovf          string   `xml:"xmlns:ovf,attr"`
	Key          string   `xml:"ovf:key,attr"`
	Type         string   `xml:"ovf:type,attr"`
	Configurable bool     `xml:"ovf:userConfigurable,attr"`
	Value        struct {
		Text string `xml:"ovf:value,attr"`
	} `xml:"ovf:Value"`
}

// SetProperties merges OVF properties into the VM's, and reads them back.
func (c *Client) SetProperties(ctx context.Context, vm *VM, wanted map[string]string) (*VM, error) {
	return c.converge(ctx, vm, change{
		done: func(vm *VM) bool { return len(missingKeys(vm.Properties, wanted)) == 0 },
		apply: func(vm *VM) error {
			return c.editSection(ctx, sectionEdit{
				path: vmPath(vm.ID) + "/productSections/", root: "ProductSectionList", contentType: types.MimeProductSection, edit: withProperties(wanted),
			})
		},
		ignored: "it did not keep the OVF properties",
	})
}

// withProperties edits the one section without a class. In any other, the guest would see the keys under a prefix.
func withProperties(wanted map[string]string) func([]child) ([]byte, error) {
	var properties []ovfProperty
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		property := ovfProperty{Ovf: types.XMLNamespaceOVF, Key: key, Type: "string", Configurable: true}
		property.Value.Text = wanted[key]
		properties = append(properties, property)
	}
	outdated := func(c child) bool {
		_, set := wanted[c.attribute("key")]
		return set && c.Name.Local == "Property"
	}

	return func(sections []child) (_ []byte, err error) {
		i := slices.IndexFunc(sections, func(c child) bool {
			return c.Name.Local == "ProductSection" && c.attribute("class") == "" && c.attribute("instance") == ""
		})
		if i < 0 {
			i, sections = len(sections), append(sections, child{text: []byte(emptyProductSection)})
		}
		if sections[i].text, err = rewrite(sections[i].text, replacing(outdated, marshal(properties))); err != nil {
			return nil, err
		}
		return replacing(nil, nil)(sections)
	}
}

const emptyProductSection = `<ovf:ProductSection xmlns:ovf="` + types.XMLNamespaceOVF + `"><ovf:Info>Settings of the guest</ovf:Info></ovf:ProductSection>`

func propertiesOf(section *types.ProductSection) map[string]string {
	properties := map[string]string{}
	if section == nil {
		return properties
	}
	for _, property := range section.Property {
		if properties[property.Key] = property.DefaultValue; property.Value != nil {
			properties[property.Key] = property.Value.Value
		}
	}
	return properties
}
