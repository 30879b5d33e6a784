package spi

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/xmledit"
)

// extraConfigEntry declares its own prefixes, since it is put into a document whose prefixes VCD chose.
type extraConfigEntry struct {
	XMLName xml.Name `xml:"vmw:ExtraConfig"`
	Vmw     string   `xml:"xmlns:vmw,attr"`
	Ovf     string   `xml:"xmlns:ovf,attr"`
	types.ExtraConfigMarshal
}

// SetExtraConfig merges keys into the VM's VMX file, where the guest reads
// those that begin with "guestinfo.". It reads them back, because VCD may drop
// them without an error when a right is missing.
func (c *Client) SetExtraConfig(ctx context.Context, vm *VM, wanted map[string]string) (*VM, error) {
	var entries []extraConfigEntry
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		entries = append(entries, extraConfigEntry{
			Vmw:                types.XMLNamespaceVMW,
			Ovf:                types.XMLNamespaceOVF,
			ExtraConfigMarshal: types.ExtraConfigMarshal{Key: key, Value: wanted[key]},
		})
	}

	var (
		written bool
		missing []string
	)
	vm, err := c.converge(ctx, vm, change{
		done: func(vm *VM) bool {
			if vm.ExtraConfig == nil {
				return written
			}
			missing = missingKeys(vm.ExtraConfig, wanted)
			return len(missing) == 0
		},
		apply: func(vm *VM) error {
			// Keys merge, and sending the VM's other keys again could need further rights.
			err := xmledit.Apply(ctx, c.rest, xmledit.Section{
				Path:        vmPath(vm.ID) + "/virtualHardwareSection/",
				Root:        "VirtualHardwareSection",
				ContentType: types.MimeVirtualHardwareSection,
				Edit:        xmledit.Replacing(func(c xmledit.Child) bool { return c.Name.Local == "ExtraConfig" }, rest.Marshal(entries)),
			})
			written = err == nil
			return err
		},
		ignored: "it did not keep all ExtraConfig keys",
	})
	if written && errors.Is(err, ErrRejected) {
		err = fmt.Errorf(`%w: %s; vSphere ignores a key for which it has a setting of its own, and otherwise the user's role `+
			`or the org's rights bundle lacks the right "Preserve All ExtraConfig Elements During OVF Import and Export"`, err, strings.Join(missing, ", "))
	}
	return vm, err
}

// missingKeys ignores the letter case of keys, as vSphere does.
func missingKeys(have, wanted map[string]string) (missing []string) {
	folded := map[string]string{}
	for key, value := range have {
		folded[strings.ToLower(key)] = value
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if have[key] != wanted[key] && (wanted[key] == "" || folded[strings.ToLower(key)] != wanted[key]) {
			missing = append(missing, key)
		}
	}
	return missing
}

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
			return xmledit.Apply(ctx, c.rest, xmledit.Section{
				Path: vmPath(vm.ID) + "/productSections/", Root: "ProductSectionList", ContentType: types.MimeProductSection, Edit: withProperties(wanted),
			})
		},
		ignored: "it did not keep the OVF properties",
	})
}

// withProperties edits the one section without a class. In any other, the guest would see the keys under a prefix.
func withProperties(wanted map[string]string) func([]xmledit.Child) ([]byte, error) {
	var properties []ovfProperty
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		property := ovfProperty{Ovf: types.XMLNamespaceOVF, Key: key, Type: "string", Configurable: true}
		property.Value.Text = wanted[key]
		properties = append(properties, property)
	}
	outdated := func(c xmledit.Child) bool {
		_, set := wanted[c.Attribute("key")]
		return set && c.Name.Local == "Property"
	}

	return func(sections []xmledit.Child) (_ []byte, err error) {
		i := slices.IndexFunc(sections, func(c xmledit.Child) bool {
			return c.Name.Local == "ProductSection" && c.Attribute("class") == "" && c.Attribute("instance") == ""
		})
		if i < 0 {
			i, sections = len(sections), append(sections, xmledit.Child{Text: []byte(emptyProductSection)})
		}
		if sections[i].Text, err = xmledit.Rewrite(sections[i].Text, xmledit.Replacing(outdated, rest.Marshal(properties))); err != nil {
			return nil, err
		}
		return xmledit.Replacing(nil, nil)(sections)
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
