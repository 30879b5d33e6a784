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
			err := c.editSection(ctx, sectionEdit{
				path:        vmPath(vm.ID) + "/virtualHardwareSection/",
				root:        "VirtualHardwareSection",
				contentType: types.MimeVirtualHardwareSection,
				edit:        replacing(func(c child) bool { return c.Name.Local == "ExtraConfig" }, marshal(entries)),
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
