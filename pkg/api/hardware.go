package api

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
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

// DataDisk is a disk that is made with the VM, and dies with it.
type DataDisk struct {
	SizeMiB int64
	// StoragePolicy is empty for that of the root disk.
	StoragePolicy string
}

// Limits on hardware, which are vSphere 8's.
const (
	maxVCPUs     = 768
	maxNICs      = 10
	maxDataDisks = 15 // on one SCSI controller
)

// NICs returns the first NIC and the additional ones.
func (s *ProviderSpec) NICs() []NIC { return slices.Concat([]NIC{s.NIC}, s.AdditionalNetworks) }

func (n *NIC) keys() []key {
	// The synonym is the tenant portal's.
	mode := enumeration(&n.IPMode, []IPMode{IPModePool, IPModeDHCP}, map[string]IPMode{"static - ip pool": IPModePool})
	return []key{
		{name: "networkName", required: true, hint: "the VDC network of the NIC", read: name(&n.NetworkName, maxNameLength)},
		{name: "ipMode", mistakenFor: "allocationmode", read: mode},
		{name: "networkAdapterType", read: oneOf(&n.NetworkAdapterType, "VMXNET3", "VMXNET2", "E1000", "E1000E", "SRIOVETHERNETCARD")},
		{name: "isPrimary", read: boolean(&n.IsPrimary)},
	}
}

func (n *NIC) reader() reader { return object(n.keys()).orShort(name(&n.NetworkName, maxNameLength)) }

func (d *DataDisk) reader() reader {
	return object([]key{
		{name: "size", required: true, hint: "the disk's size; a bare number is in GiB", read: diskSize(&d.SizeMiB)},
		{name: "storagePolicy", mistakenFor: "storageprofile", read: name(&d.StoragePolicy, maxNameLength)},
	}).orShort(diskSize(&d.SizeMiB))
}

// completeNICs fills in the defaults, and chooses the primary NIC.
func (s *ProviderSpec) completeNICs(path *field.Path) (found mistakes) {
	nics := []*NIC{&s.NIC}
	for i := range s.AdditionalNetworks {
		nics = append(nics, &s.AdditionalNetworks[i])
	}
	chosen := false
	for i, nic := range nics {
		nic.IPMode, nic.NetworkAdapterType = cmp.Or(nic.IPMode, IPModePool), cmp.Or(nic.NetworkAdapterType, "VMXNET3")
		if nic.IsPrimary && chosen {
			found = append(found, field.Forbidden(path.Child("additionalNetworks").Index(i-1).Child("isPrimary"), "an earlier NIC is primary too, and only one can be"))
		}
		chosen = chosen || nic.IsPrimary
	}
	s.IsPrimary = s.IsPrimary || !chosen
	return found
}

// checkHardware finds the keys that contradict each other.
func (s *ProviderSpec) checkHardware(path *field.Path) (found mistakes) {
	if s.CoresPerSocket != 0 && s.VCPU%s.CoresPerSocket != 0 {
		found = invalid(path.Child("coresPerSocket"), fmt.Sprintf("%d does not divide the %d of vCPU", s.CoresPerSocket, s.VCPU))
	}
	if s.GPU && s.PlacementPolicy != "" {
		found = append(found, field.Forbidden(path.Child("placementPolicy"), "a GPU pool cannot have one, since VCD takes the vGPU policy for its placement policy"))
	}
	return found
}

// gpuMark accepts any value, since the fork writes others for pools without GPUs. It warns of one that does not plainly say no.
func gpuMark(dst *bool) reader {
	r := scalar(dst, func(s string) (bool, error) { return strings.EqualFold(s, "gpu"), nil })
	decode := r.decode
	r.decode = func(v value, path *field.Path) mistakes {
		found := decode(v, path)
		text, _ := v.text() // decode has reported the error.
		if len(found) > 0 || *dst || saysNoGPU.MatchString(text) {
			return found
		}
		return warning(path, fmt.Sprintf("is %q, which does not make a GPU pool; write gpu for one, or else none", shorten(text)))
	}
	return r
}

var saysNoGPU = regexp.MustCompile(`(?i)^(false|off|0|cpu|no(ne?)?([-_ ]?v?gpu)?)$`)
