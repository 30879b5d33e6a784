package spi

import (
	"context"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
)

// firmwareAPIVersion is that of VCD 10.4.1, the first to show and set a VM's firmware.
const firmwareAPIVersion = "37.1"

// CheckFirmware returns an ErrInvalid if this VCD cannot set a VM's firmware.
func (c *Client) CheckFirmware(ctx context.Context) error {
	return retryVoid(ctx, func() error {
		s, err := c.session(ctx)
		if err == nil && s.sdk.APIVersion == oldestAPIVersion {
			return newFault(ErrInvalid, "VCD can set a VM's firmware only from 10.4.1 (API version %s) on; "+
				"remove the key, and use a template that has the firmware already", firmwareAPIVersion)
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
