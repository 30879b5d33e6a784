package vcdsim

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// maxExtraConfigValue is the limit of one guestinfo value
// (vmware-tanzu/vm-operator#148).
const maxExtraConfigValue = 64 << 10

// settings is the part of a VM that a reconfigure replaces at one stroke.
type settings struct {
	cpus, coresPerSocket int
	memoryMiB            int64
	// disks starts with the root disk.
	disks  []disk
	policy *storagePolicy
	// sizing is nil for the default. placement may be a vGPU policy.
	sizing, placement *computePolicy
	properties        []property
	extraConfig       map[string]string
	customization     bool
	computerName      string
	firmware          string
}

func templateSettings(template string, policy *storagePolicy) settings {
	return settings{
		cpus: templateCPUs, coresPerSocket: templateCPUs, memoryMiB: templateMemoryMiB,
		disks: []disk{{sizeMiB: templateDiskMiB}}, policy: policy, extraConfig: map[string]string{}, properties: imageOf(template).properties,
		customization: true, computerName: templateComputerName, firmware: templateFirmware(template),
	}
}

func (s *settings) clone() settings {
	next := *s
	next.disks, next.extraConfig = slices.Clone(s.disks), maps.Clone(s.extraConfig)
	return next
}

// storageMiB is the size of the VM's own disks.
func (s *settings) storageMiB() (total int64) {
	for _, d := range s.disks {
		if d.named == nil {
			total += d.sizeMiB
		}
	}
	return total
}

type customizationSection struct {
	Enabled      *bool   `xml:"Enabled"`
	ComputerName *string `xml:"ComputerName"`
}

// hostName is a label of RFC 1123, which a Linux guest's name must be.
var hostName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)

func (s *settings) customize(section *customizationSection) *refusal {
	if section == nil {
		return nil
	}
	s.customization = valueOr(section.Enabled, s.customization)
	s.computerName = valueOr(section.ComputerName, s.computerName)
	return require(hostName.MatchString(s.computerName), badRequest(
		`Invalid computer name "%s". It can have up to 63 alphanumeric characters and hyphens.`, s.computerName))
}

type extraConfigEntry struct {
	Key   string `xml:"key,attr"`
	Value string `xml:"value,attr"`
}

// mergeExtraConfig keeps the keys that are not named, and deletes those with an
// empty value (UpdateExtraConfig in go-vcloud-director).
func (s *settings) mergeExtraConfig(entries []extraConfigEntry) *refusal {
	for _, entry := range entries {
		switch {
		case entry.Key == "" || strings.Contains(entry.Key, " "):
			return badRequest(`Invalid ExtraConfig key "%s".`, entry.Key)
		case len(entry.Value) > maxExtraConfigValue:
			return badRequest(`The value of ExtraConfig key "%s" is longer than %d bytes.`, entry.Key, maxExtraConfigValue)
		case entry.Value == "":
			delete(s.extraConfig, entry.Key)
		default:
			s.extraConfig[entry.Key] = entry.Value
		}
	}
	return nil
}

// refuseSettings applies vSphere's rules for a change of hardware. No template
// has hot-add enabled.
func (v *vm) refuseSettings(next settings) *refusal {
	resized := next.cpus != v.cpus || next.coresPerSocket != v.coresPerSocket || next.memoryMiB != v.memoryMiB
	switch {
	case next.cpus < 1 || next.coresPerSocket < 1 || next.cpus%next.coresPerSocket != 0:
		return badRequest("The number of virtual CPUs (%d) must be a multiple of the cores per socket (%d).", next.cpus, next.coresPerSocket)
	case next.memoryMiB < 4 || next.memoryMiB%4 != 0:
		return badRequest("The memory size (%d MB) must be a multiple of 4 MB.", next.memoryMiB)
	case resized && v.isOn():
		return badRequest(`The CPUs and memory of VM "%s" cannot be changed while it is powered on.`, v.name)
	case next.placement != v.placement && v.isOn():
		return badRequest(`The placement policy of VM "%s" cannot be changed while it is powered on.`, v.name)
	}
	return cmp.Or(next.sizing.refuseSizes(next), next.placement.refuseSizes(next), v.refuseDisks(next.disks))
}
