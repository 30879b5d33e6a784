package model

import (
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/request"
)

// image is what a template's OVA says of its operating system.
type image struct {
	// OSType is vSphere's identifier, and osName the words that VCD shows for it.
	OSType, osName string
	// properties are some of the OVF properties that the OVA declares.
	properties []request.Property
}

// ImageOf returns the operating system of a template, going by the start of its name. It takes any other name for
// Ubuntu's cloud image.
func ImageOf(template string) image {
	switch {
	case strings.HasPrefix(template, "debian"):
		// Debian publishes no OVA, so its disk is imported without properties.
		return image{OSType: "debian12_64Guest", osName: "Debian GNU/Linux 12 (64-bit)"}
	case strings.HasPrefix(template, "rocky"):
		return image{OSType: "rockylinux_64Guest", osName: "Rocky Linux (64-bit)"}
	case strings.HasPrefix(template, "gardenlinux"):
		// The source is gardenlinux/gardenlinux, features/vmware/vmware.ovf.template.
		return image{OSType: "debian10_64Guest", osName: "Debian GNU/Linux 10 (64-bit)", properties: []request.Property{
			{Key: "instance-id", Default: "id-ovf"}, {Key: "hostname", Default: "gardenlinux"}, {Key: "seedfrom"}, {Key: "user-data"},
		}}
	case strings.HasPrefix(template, "flatcar"):
		// The source is flatcar/scripts, build_library/template_vmware.ovf.
		return image{OSType: "other3xLinux64Guest", osName: "Other 3.x Linux (64-bit)", properties: []request.Property{
			{Key: "guestinfo.hostname"}, {Key: "guestinfo.ignition.config.data"}, {Key: "guestinfo.ignition.config.data.encoding"},
		}}
	}
	return image{OSType: "ubuntu64Guest", osName: "Ubuntu Linux (64-bit)", properties: []request.Property{
		{Key: "instance-id", Default: "id-ovf"}, {Key: "hostname", Default: "ubuntuguest"}, {Key: "seedfrom"}, {Key: "user-data"},
	}}
}

// templateFirmware returns EFI for a template whose name ends in "-efi". All others have BIOS, as the OVAs of Ubuntu
// and Garden Linux do.
func templateFirmware(template string) string {
	if strings.HasSuffix(template, "-efi") {
		return efi
	}
	return bios
}
