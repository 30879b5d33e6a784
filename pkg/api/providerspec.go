package api

import (
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// AntiAffinity says how firmly the VMs of a pool are kept on different hosts.
type AntiAffinity string

const (
	// AntiAffinityNone makes no rule.
	AntiAffinityNone AntiAffinity = "none"
	// AntiAffinityPreferred lets VMs share a host when there is no other way.
	AntiAffinityPreferred AntiAffinity = "preferred"
	// AntiAffinityRequired does not, even after a host has failed.
	AntiAffinityRequired AntiAffinity = "required"
)

// Firmware is what a VM boots with.
type Firmware string

const (
	// FirmwareBIOS is what most published templates have.
	FirmwareBIOS Firmware = "bios"
	// FirmwareEFI is what a large vGPU needs.
	FirmwareEFI Firmware = "efi"
)

// ProviderSpec is the providerSpec of a MachineClass. A zero size or an empty
// policy keeps what the template or the VDC gives. What it names in VCD, but for the vApp, it names by name or ID.
type ProviderSpec struct {
	// Cluster, together with the class's namespace, owns the VMs.
	Cluster        string
	WorkerPoolName string
	Zone           string

	// VDC overrides the Secret's.
	VDC string
	// VAppName is the vApp that the VMs share. Empty gives each its own.
	VAppName string

	CatalogName      string
	CatalogOrg       string
	VAppTemplateName string

	SizingPolicy    string
	PlacementPolicy string

	VCPU           int
	CoresPerSocket int
	RAMMiB         int64
	DiskMiB        int64
	StoragePolicy  string
	DataDisks      []DataDisk
	// Firmware is empty to keep the template's.
	Firmware Firmware

	// NIC is the first one.
	NIC
	AdditionalNetworks []NIC

	// GPU marks a GPU pool: vGPU is "gpu", or vGpuId is set.
	GPU bool
	// VGPUID is the vGPU policy, by name or ID. Empty means the VDC's only one.
	VGPUID string

	PublicKey string
	Guest     Guest
	// Join is nil if joining is left to the Secret's user data.
	Join *Join
	// ExtraConfig and Metadata hold none of the provider's own keys.
	ExtraConfig map[string]string
	Metadata    map[string]string

	AntiAffinity AntiAffinity
	Repair       Repair
	// Standby is how many VMs are kept cloned and ready.
	Standby int

	// Warnings describe input that is accepted but may not do what its author meant.
	Warnings []string
}

// DecodeProviderSpecFromMachineClass reads and validates the providerSpec of a
// class. The error names every mistake. The spec is never nil: after an error
// it holds the keys that could be read, which is enough to find existing VMs.
func DecodeProviderSpecFromMachineClass(class *v1alpha1.MachineClass) (*ProviderSpec, error) {
	spec := &ProviderSpec{Guest: Guest{Channel: ChannelExtraConfig, Network: NetworkCloudInit}, AntiAffinity: AntiAffinityNone}

	var found mistakes
	if !Serves(class) {
		found = append(found, field.Invalid(field.NewPath("provider"), class.Provider, `must be "VCD"`))
	}
	var portalKeys []string
	path := field.NewPath("providerSpec")
	found = append(found, decodeObject(class.ProviderSpec.Raw, path, spec.keys(&portalKeys))...)
	spec.GPU = spec.GPU || spec.VGPUID != ""
	found, spec.Warnings = slices.Concat(found, spec.completeNICs(path), spec.checkHardware(path)).split()
	spec.Warnings = append(spec.Warnings, misspeltInClass(class)...)
	if len(portalKeys) > 0 {
		spec.Warnings = append(spec.Warnings, "providerSpec keys for the FPT Cloud portal are ignored: "+strings.Join(portalKeys, ", "))
	}
	return spec, found.asError()
}

// Serves reports whether the class names this provider, or the fork that it replaces.
func Serves(class *v1alpha1.MachineClass) bool {
	provider := strings.ToLower(tidy(class.Provider))
	return provider == "vcd" || strings.HasPrefix(provider, "fptcloud")
}

const (
	maxClusterLength = 63 // so that the ownership mark fits a VM's description
	maxStandby       = 64
	maxNameLength    = 128
)

func (s *ProviderSpec) keys(portalKeys *[]string) []key {
	portal := func(name string) key {
		return key{name: name, hidden: true, read: leaf(func(value) error {
			*portalKeys = append(*portalKeys, name)
			return nil
		})}
	}
	return slices.Concat(s.placeKeys(), s.hardwareKeys(), s.NIC.keys(), []key{
		{name: "additionalNetworks", mistakenFor: "nics", read: listOf(&s.AdditionalNetworks, maxNICs-1, (*NIC).reader)},

		{name: "publicKey", mistakenFor: "ssh", read: publicKeys(&s.PublicKey)},
		{name: "guest", read: s.Guest.reader()},
		{name: "join", mistakenFor: "kubeadm", read: optional(&s.Join, (*Join).reader)},
		{name: "extraConfig", read: entries(&s.ExtraConfig, maxGuestInfoValue, checkExtraConfigKey)},
		{name: "metadata", mistakenFor: "tags", read: entries(&s.Metadata, maxMetadataValue, checkMetadataKey)},

		{name: "antiAffinity", read: enumeration(&s.AntiAffinity,
			[]AntiAffinity{AntiAffinityNone, AntiAffinityPreferred, AntiAffinityRequired}, map[string]AntiAffinity{"false": AntiAffinityNone, "true": AntiAffinityPreferred})},
		{name: "repair", read: s.Repair.reader()},
		{name: "standby", read: number(&s.Standby, 0, maxStandby)},

		{name: "apiVersion", hidden: true, read: ignore()},
		{name: "kind", hidden: true, read: ignore()},
		portal("apiUrl"), portal("vpcID"), portal("backendPortalToken"), portal("vpcToken"),
	})
}

func (s *ProviderSpec) placeKeys() []key {
	return []key{
		{name: "cluster", required: true, hint: "a name for the cluster that owns the VMs", read: name(&s.Cluster, maxClusterLength)},
		{name: "workerPoolName", read: name(&s.WorkerPoolName, maxNameLength)},
		{name: "zone", read: name(&s.Zone, maxNameLength)},
		{name: "vdc", read: name(&s.VDC, maxNameLength)},
		{name: "vAppName", read: name(&s.VAppName, maxNameLength)},

		{name: "catalogName", required: true, hint: "the catalog that holds the template", read: name(&s.CatalogName, maxNameLength)},
		{name: "catalogOrg", read: name(&s.CatalogOrg, maxNameLength)},
		{name: "vAppTemplateName", mistakenFor: "image", required: true, hint: "the template to clone", read: name(&s.VAppTemplateName, maxNameLength)},
	}
}

func (s *ProviderSpec) hardwareKeys() []key {
	return []key{
		{name: "vCPU", mistakenFor: "cpu", read: count(&s.VCPU, maxVCPUs)},
		{name: "coresPerSocket", read: count(&s.CoresPerSocket, maxVCPUs)},
		{name: "ram", mistakenFor: "mem", read: memorySize(&s.RAMMiB)},
		{name: "disk", read: diskSize(&s.DiskMiB)},
		{name: "storagePolicy", mistakenFor: "storageprofile", read: name(&s.StoragePolicy, maxNameLength)},
		{name: "dataDisks", read: listOf(&s.DataDisks, maxDataDisks, (*DataDisk).reader)},
		{name: "firmware", read: enumeration(&s.Firmware,
			[]Firmware{FirmwareBIOS, FirmwareEFI}, map[string]Firmware{"uefi": FirmwareEFI})},

		{name: "sizingPolicy", read: name(&s.SizingPolicy, maxNameLength)},
		{name: "placementPolicy", read: name(&s.PlacementPolicy, maxNameLength)},
		{name: "vGPU", read: gpuMark(&s.GPU)},
		{name: "vGpuId", mistakenFor: "gpupolicy", read: name(&s.VGPUID, maxNameLength)},
	}
}
