package vcdsim

import (
	"net/http"
	"strconv"
	"strings"
)

const (
	bios, efi = "bios", "efi"
	// firmwareVersion is the first API version with Firmware (UpdateVmSpecSection in go-vcloud-director).
	firmwareVersion = "37.1"
)

// templateFirmware is BIOS, as in the OVAs of Ubuntu and Garden Linux, unless the name ends in "-efi".
func templateFirmware(template string) string {
	if strings.HasSuffix(template, "-efi") {
		return efi
	}
	return bios
}

func (c *call) firmware(v *vm) *element {
	if c.version < firmwareVersion {
		return nil
	}
	return leaf("Firmware", v.firmware)
}

// refuseFirmware checks the Firmware of a reconfigure. The words have no source.
func (c *call) refuseFirmware(v *vm, spec *specSection) *refusal {
	switch {
	case spec == nil || spec.Firmware == nil:
		return nil
	case c.version < firmwareVersion:
		return invalid("The element Firmware is not part of API version %s.", c.version)
	case *spec.Firmware != bios && *spec.Firmware != efi:
		return invalid("The firmware %q is unknown.", *spec.Firmware)
	}
	return require(*spec.Firmware == v.firmware || !v.isOn(), badRequest(`The firmware of VM "%s" cannot be changed while it is powered on.`, v.name))
}

// refuseMMIO fails the power-on of a VM that has no room for its GPU's memory. NVIDIA's guides to the
// GPU operator on vSphere ask for EFI and both keys. The words have no source.
func (v *vm) refuseMMIO() *refusal {
	if v.placement == nil || v.placement.MMIOGiB == 0 {
		return nil
	}
	folded := map[string]string{}
	for key, value := range v.extraConfig {
		folded[strings.ToLower(key)] = value
	}
	size, _ := strconv.Atoi(folded["pcipassthru.64bitmmiosizegb"]) // Anything but a number gives no room.
	return require(v.firmware == efi && strings.EqualFold(folded["pcipassthru.use64bitmmio"], "TRUE") && size >= v.placement.MMIOGiB,
		badRequest(`The firmware of VM "%s" could not map the memory of its PCI device.`, v.name).as(http.StatusInternalServerError, "INTERNAL_SERVER_ERROR"))
}
