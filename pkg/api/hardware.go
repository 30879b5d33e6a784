package api

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext"
)

// IPMode says how a NIC gets its address.
type IPMode string

const (
	// IPModePool takes a static address from the network's pool in VCD.
	IPModePool IPMode = "POOL"
	// IPModeDHCP leaves the address to a DHCP server on the network.
	IPModeDHCP IPMode = "DHCP"
)

// NIC is a network adapter.
type NIC struct {
	// NetworkName is the name or ID of a network of the VDC.
	NetworkName        string
	IPMode             IPMode
	NetworkAdapterType string
	// IsPrimary is true of exactly one NIC. It has the default route, and the Node's address.
	IsPrimary bool
}

// DataDisk is a disk that is made and deleted with the VM.
type DataDisk struct {
	SizeMiB int64
	// StoragePolicy is empty if the disk takes the policy of the root disk.
	StoragePolicy string
}

// These are the limits of vSphere 8 on a VM's hardware.
const (
	maxVCPUs     = 768
	maxNICs      = 10
	maxDataDisks = 15 // All data disks are on one SCSI controller.
)

// NICs returns the first NIC and the additional ones.
func (s *ProviderSpec) NICs() []NIC { return slices.Concat([]NIC{s.NIC}, s.AdditionalNetworks) }

func (n *NIC) keys() []key {
	// The tenant portal calls the mode POOL "Static - IP Pool".
	mode := enumeration(&n.IPMode, []IPMode{IPModePool, IPModeDHCP}, map[string]IPMode{"static - ip pool": IPModePool})
	return []key{
		{name: "networkName", required: true, hint: "the VDC network of the NIC", read: name(&n.NetworkName, maxNameLength)},
		{name: "ipMode", otherToolsWord: "allocationmode", read: mode},
		{name: "networkAdapterType", read: oneOf(&n.NetworkAdapterType, "VMXNET3", "VMXNET2", "E1000", "E1000E", "SRIOVETHERNETCARD")},
		{name: "isPrimary", read: boolean(&n.IsPrimary)},
	}
}

func (n *NIC) reader() reader {
	return object(n.keys()).orShortForm(name(&n.NetworkName, maxNameLength))
}

func (d *DataDisk) reader() reader {
	return object([]key{
		{name: "size", required: true, hint: "the disk's size; a bare number is in GiB", read: diskSize(&d.SizeMiB)},
		{name: "storagePolicy", otherToolsWord: "storageprofile", read: name(&d.StoragePolicy, maxNameLength)},
	}).orShortForm(diskSize(&d.SizeMiB))
}

// completeNICs fills in the defaults, and chooses the primary NIC.
func (s *ProviderSpec) completeNICs(path *field.Path) (errs fieldErrors) {
	nics := []*NIC{&s.NIC}
	for i := range s.AdditionalNetworks {
		nics = append(nics, &s.AdditionalNetworks[i])
	}
	hasPrimary := false
	for i, nic := range nics {
		nic.IPMode = cmp.Or(nic.IPMode, IPModePool)
		nic.NetworkAdapterType = cmp.Or(nic.NetworkAdapterType, "VMXNET3")
		if nic.IsPrimary && hasPrimary {
			errs = append(errs, field.Forbidden(path.Child("additionalNetworks").Index(i-1).Child("isPrimary"), "an earlier NIC is primary too, and only one can be"))
		}
		hasPrimary = hasPrimary || nic.IsPrimary
	}
	if !hasPrimary {
		s.IsPrimary = true
	}
	return errs
}

// checkHardware finds the keys that contradict each other.
func (s *ProviderSpec) checkHardware(path *field.Path) (errs fieldErrors) {
	if s.CoresPerSocket != 0 && s.VCPU%s.CoresPerSocket != 0 {
		errs = invalid(path.Child("coresPerSocket"), fmt.Sprintf("%d does not divide the %d of vCPU", s.CoresPerSocket, s.VCPU))
	}
	if s.GPU && s.PlacementPolicy != "" {
		errs = append(errs, field.Forbidden(path.Child("placementPolicy"), "a GPU pool cannot have one, since VCD takes the vGPU policy for its placement policy"))
	}
	return errs
}

// gpuPool reads the key vGPU, of which only the value gpu makes a GPU pool. It refuses no other value,
// since classes for the fork have various ones, but warns of a value that does not clearly say no.
func gpuPool(dst *bool) reader {
	r := scalar(dst, func(s string) (bool, error) { return strings.EqualFold(s, "gpu"), nil })
	decode := r.decode
	r.decode = func(v value, path *field.Path) fieldErrors {
		errs := decode(v, path)
		text, _ := v.text() // If this fails, errs already says so.
		if len(errs) > 0 || *dst || saysNoGPU.MatchString(text) {
			return errs
		}
		return warning(path, fmt.Sprintf("is %q, which does not make a GPU pool; write gpu for one, or else none", usertext.Truncate(text)))
	}
	return r
}

var saysNoGPU = regexp.MustCompile(`(?i)^(false|off|0|cpu|no(ne?)?([-_ ]?v?gpu)?)$`)
