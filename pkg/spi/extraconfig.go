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
