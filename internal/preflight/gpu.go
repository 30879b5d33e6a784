package preflight

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// checkFirmware only warns of a GPU class that boots by BIOS. A small vGPU may work that way, and
// not every image can boot by EFI, so the firmware is never changed unasked.
func (c *checker) checkFirmware(ctx context.Context, template *spi.Template) {
	const check, needsEFI = "firmware", ", and without EFI a large vGPU fails at power-on or does not show in the guest"
	spec := c.class.Spec
	matters := spec.GPU || spec.Firmware != ""
	if template == nil || !matters {
		return
	}
	advice := "set firmware: efi if the image can boot that way, or use a template with EFI"
	unsettable := c.class.VCD.CheckFirmware(ctx)
	if unsettable != nil {
		advice = "use a template with the right firmware, since VCD 10.4.0 can neither show nor change it"
	}
	switch firmware := cmp.Or(spec.Firmware, api.Firmware(template.Firmware)); {
	case spec.Firmware != "" && unsettable != nil:
		c.Fail(check, "providerSpec.firmware: "+unsettable.Error(), advice)
	case firmware == "":
		c.Warn(check, "VCD does not show the template's firmware"+needsEFI, advice)
	case spec.GPU && firmware != api.FirmwareEFI:
		c.Warn(check, "VMs boot by BIOS"+needsEFI, advice)
	default:
		c.Pass(check, "VMs boot by %s", strings.ToUpper(string(firmware)))
	}
}

// checkUnnamedGPU warns of a class that is no GPU pool, but whose VMs would each take a vGPU.
func (c *checker) checkUnnamedGPU(ctx context.Context, vdcID string, resolved *machineclass.Resolved) {
	const check, message = "vgpu", "the class asks for no GPU, but %s is the vGPU policy %q, so each VM may take a GPU that no pod can use"
	if resolved.Placement != nil {
		return
	}
	for _, policy := range resolved.Final {
		switch policy.Kind() {
		case spi.GPUPolicy:
			c.Warn(check, fmt.Sprintf(message, "the template's final policy", policy.Name), "name that policy in vGpuId, or use another template")
			return
		case spi.PlacementPolicy:
			return // It takes the place of a default vGPU policy.
		case spi.SizingPolicy:
		}
	}
	// A class that names no policy needs no right to read them, so a failure is no finding.
	if policy, err := c.class.VCD.DefaultComputePolicy(ctx, vdcID); err == nil && policy != nil && policy.Kind() == spi.GPUPolicy {
		c.Warn(check, fmt.Sprintf(message, "the VDC's default", policy.Name), "name a placementPolicy, or ask the provider for another default")
	}
}
