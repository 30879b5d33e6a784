package spi

import (
	"context"

	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// CheckFirmware returns an ErrInvalid if this VCD cannot set a VM's firmware.
func (c *Client) CheckFirmware(ctx context.Context) error {
	return rest.RetryVoid(ctx, func() error {
		features, err := c.rest.Features(ctx)
		if err == nil && !features.SetsFirmware {
			return rest.Errorf(ErrInvalid, "VCD can set a VM's firmware only from 10.4.1 (API version %s) on; "+
				"remove the key, and use a template that has the firmware already", rest.FirmwareAPIVersion)
		}
		return err
	})
}

// firmwareOf returns "bios" or "efi", or nothing if VCD does not say.
func firmwareOf(spec *types.VmSpecSection) string {
	if spec == nil {
		return ""
	}
	return spec.Firmware
}
