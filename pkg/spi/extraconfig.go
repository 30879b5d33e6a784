package spi

import (
	"context"
	"encoding/xml"
	"maps"
	"slices"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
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

	written := false
	return c.converge(ctx, vm, change{
		done: func(vm *VM) bool {
			if vm.ExtraConfig == nil {
				return written
			}
			return contains(vm.ExtraConfig, wanted)
		},
		apply: func(vm *VM) error {
			// Keys merge, and sending the VM's other keys again could need further rights.
			err := c.editSection(ctx, sectionEdit{
				path:        vmPath(vm.ID) + "/virtualHardwareSection/",
				root:        "VirtualHardwareSection",
				contentType: types.MimeVirtualHardwareSection,
				edit:        replacing(func(c child) bool { return c.Name.Local == "ExtraConfig" }, marshal(entries)),
			})
			written = err == nil
			return err
		},
		ignored: `it did not keep the ExtraConfig keys; the user's role and the org's rights bundle both need the right ` +
			`"Preserve All ExtraConfig Elements During OVF Import and Export"`,
	})
}

func contains(have, wanted map[string]string) bool {
	for key, value := range wanted {
		if have[key] != value {
			return false
		}
	}
	return true
}
