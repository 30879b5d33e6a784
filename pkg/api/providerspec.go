package api

import (
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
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

// ProviderSpec is the providerSpec of a MachineClass. A zero size or an empty
// storage policy keeps what the template or the VDC gives.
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

	VCPU          int
	RAMMiB        int64
	DiskMiB       int64
	StoragePolicy string

	NetworkName        string
	IPMode             IPMode
	NetworkAdapterType string

	// GPU marks a GPU pool: vGPU is "gpu", or vGpuId is set.
	GPU bool
	// VGPUID is the vGPU policy, by name or ID. Empty means the VDC's only one.
	VGPUID string

	PublicKey string

	Repair Repair

	// Warnings describe input that is accepted but may not do what its author meant.
	Warnings []string
}

// DecodeProviderSpecFromMachineClass reads and validates the providerSpec of a
// class. The error names every mistake. The spec is never nil: after an error
// it holds the keys that could be read, which is enough to find existing VMs.
func DecodeProviderSpecFromMachineClass(class *v1alpha1.MachineClass) (*ProviderSpec, error) {
	spec := &ProviderSpec{IPMode: IPModePool, NetworkAdapterType: "VMXNET3"}

	var found mistakes
	if !Serves(class) {
		found = append(found, field.Invalid(field.NewPath("provider"), class.Provider, `must be "VCD"`))
	}
	var portalKeys []string
	found = append(found, decodeObject(class.ProviderSpec.Raw, field.NewPath("providerSpec"), spec.keys(&portalKeys))...)
	spec.GPU = spec.GPU || spec.VGPUID != ""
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

// Limits on input. Those of hardware are vSphere 8's.
const (
	maxClusterLength = 63 // so that the ownership mark fits a VM's description
	maxNameLength    = 128
	maxVCPUs         = 768
)

func (s *ProviderSpec) keys(portalKeys *[]string) []key {
	portal := func(name string) key {
		return key{name: name, hidden: true, read: func(value) error {
			*portalKeys = append(*portalKeys, name)
			return nil
		}}
	}
	return []key{
		{name: "apiVersion", hidden: true, read: ignore},
		{name: "kind", hidden: true, read: ignore},

		{name: "cluster", required: "a name for the cluster that owns the VMs", read: name(&s.Cluster, maxClusterLength)},
		{name: "workerPoolName", read: name(&s.WorkerPoolName, maxNameLength)},
		{name: "zone", read: name(&s.Zone, maxNameLength)},
		{name: "vdc", read: name(&s.VDC, maxNameLength)},
		{name: "vAppName", read: name(&s.VAppName, maxNameLength)},

		{name: "catalogName", required: "the catalog that holds the template", read: name(&s.CatalogName, maxNameLength)},
		{name: "catalogOrg", read: name(&s.CatalogOrg, maxNameLength)},
		{name: "vAppTemplateName", mistakenFor: "image", required: "the template to clone", read: name(&s.VAppTemplateName, maxNameLength)},

		{name: "vCPU", mistakenFor: "cpu", read: count(&s.VCPU, maxVCPUs)},
		{name: "ram", mistakenFor: "mem", read: memorySize(&s.RAMMiB)},
		{name: "disk", read: diskSize(&s.DiskMiB)},
		{name: "storagePolicy", mistakenFor: "storageprofile", read: name(&s.StoragePolicy, maxNameLength)},

		{name: "networkName", required: "the VDC network of the first NIC", read: name(&s.NetworkName, maxNameLength)},
		{name: "ipMode", mistakenFor: "allocationmode", read: ipMode(&s.IPMode)},
		{name: "networkAdapterType", read: oneOf(&s.NetworkAdapterType, "VMXNET3", "VMXNET2", "E1000", "E1000E", "SRIOVETHERNETCARD")},
		// A VM's only NIC is its primary one, whatever this says.
		{name: "isPrimary", read: boolean(new(bool))},

		{name: "publicKey", mistakenFor: "ssh", read: publicKeys(&s.PublicKey)},

		{name: "vGPU", read: gpuMark(&s.GPU)},
		{name: "vGpuId", mistakenFor: "gpupolicy", read: name(&s.VGPUID, maxNameLength)},
		{name: "repair", members: s.Repair.keys(), read: optional(&s.Repair.Enabled, boolean)},

		{name: "sizingPolicy", read: unsupported},
		{name: "placementPolicy", read: unsupported},
		{name: "coresPerSocket", read: unsupported},
		{name: "dataDisks", read: unsupported},
		{name: "additionalNetworks", read: unsupported},
		{name: "guest", read: unsupported},
		{name: "extraConfig", read: unsupported},
		{name: "metadata", read: unsupported},
		{name: "antiAffinity", read: unsupported},
		{name: "standby", read: unsupported},

		portal("apiUrl"), portal("vpcID"), portal("backendPortalToken"), portal("vpcToken"),
	}
}
