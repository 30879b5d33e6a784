package driver

import (
	"cmp"
	"context"
	"maps"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// mmioKeys returns the VMX keys that make room for a GPU's memory above 4 GiB, with the values that
// NVIDIA recommends. It leaves out a key that the class or the template has set.
func (c *class) mmioKeys(vm *spi.VM) map[string]string {
	if !c.spec.GPU {
		return nil
	}
	keys := map[string]string{"pciPassthru.use64bitMMIO": "TRUE", "pciPassthru.64bitMMIOSizeGB": "512"}
	for _, present := range []map[string]string{c.spec.ExtraConfig, vm.ExtraConfig} {
		for set := range present {
			maps.DeleteFunc(keys, func(key, _ string) bool { return strings.EqualFold(key, set) })
		}
	}
	return keys
}

func (c *class) firmwareLookup(ctx context.Context) lookup {
	return lookup{"firmware", c.spec.Firmware != "", func() error { return c.vcd.CheckFirmware(ctx) }}
}

// checkFirmware only warns of a GPU class that boots by BIOS. A small vGPU may work that way, and
// not every image can boot by EFI, so the firmware is never changed unasked.
func (p *preflight) checkFirmware(ctx context.Context, template *spi.Template) {
	const check, needsEFI = "firmware", ", and without EFI a large vGPU fails at power-on or does not show in the guest"
	c := p.class
	if template == nil || !c.spec.GPU && c.spec.Firmware == "" {
		return
	}
	advice := "set firmware: efi if the image can boot that way, or use a template with EFI"
	unsettable := c.vcd.CheckFirmware(ctx)
	if unsettable != nil {
		advice = "use a template with the right firmware, since VCD 10.4.0 can neither show nor change it"
	}
	switch firmware := cmp.Or(c.spec.Firmware, api.Firmware(template.Firmware)); {
	case c.spec.Firmware != "" && unsettable != nil:
		p.findings = append(p.findings, Finding{check, Fail, "providerSpec.firmware: " + unsettable.Error(), advice})
	case firmware == "":
		p.warn(check, "VCD does not show the template's firmware"+needsEFI, advice)
	case c.spec.GPU && firmware != api.FirmwareEFI:
		p.warn(check, "VMs boot by BIOS"+needsEFI, advice)
	default:
		p.pass(check, "VMs boot by %s", strings.ToUpper(string(firmware)))
	}
}
