package wire

import (
	"cmp"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
)

// FloatingIP is the type of an allocation of one address. Prefixes are not simulated.
const FloatingIP = "FLOATING_IP"

// These are the states of an allocation.
const (
	Unused     = "UNUSED"
	Used       = "USED"
	UsedManual = "USED_MANUAL"
)

// AllocationRequest is an IpSpaceIpAllocationRequest.
type AllocationRequest struct {
	Type         string `json:"type"`
	Quantity     *int   `json:"quantity"`
	PrefixLength *int   `json:"prefixLength"`
	Value        string `json:"value" since:"37.2"`
}

// Check refuses a request that no correct client sends.
func (r AllocationRequest) Check() *refusal.Refusal {
	return cmp.Or(
		oneOf("type", r.Type, FloatingIP),
		refusal.Unless((r.Quantity == nil) != (r.Value == ""), refusal.Invalid("Bad request: an allocation needs a quantity or a value, not both.")),
		between("quantity", *cmp.Or(r.Quantity, new(1)), 1, 5),
		refusal.Unless(r.Value == "", oneAddress("value", r.Value)),
	)
}

// Allocation is an IpSpaceIpAllocation.
type Allocation struct {
	ID              string          `json:"id"`
	Type            string          `json:"type"`
	Value           string          `json:"value"`
	Date            string          `json:"allocationDate"`
	OrgRef          *rest.Reference `json:"orgRef"`
	UsageState      string          `json:"usageState"`
	Description     *string         `json:"description"`
	UsedByRef       *rest.Reference `json:"usedByRef"`
	UsageCategories []string        `json:"usageCategories"`
}

// Check refuses an update that no correct client sends. That only USED_MANUAL takes a description is in the manual of
// vmware/terraform-provider-vcd.
func (a Allocation) Check() *refusal.Refusal {
	described := a.Description != nil && *a.Description != ""
	return cmp.Or(
		oneOf("usageState", a.UsageState, Unused, UsedManual),
		refusal.Unless(!described || a.UsageState == UsedManual, refusal.Invalid("Bad request: only an allocation that is USED_MANUAL takes a description.")),
	)
}

// Suggestion is an IpSpaceFloatingIpSuggestion.
type Suggestion struct {
	IPSpaceRef   *rest.Reference `json:"ipSpaceRef"`
	UnusedValues []string        `json:"unusedValues"`
}

// Gateway is an EdgeGateway.
type Gateway struct {
	Header
	Status       string            `json:"status"`
	Uplinks      []Uplink          `json:"edgeGatewayUplinks"`
	NetworkCount int               `json:"orgVdcNetworkCount"`
	Backing      map[string]string `json:"gatewayBacking"`
	OrgVDC       *rest.Reference   `json:"orgVdc"`
	OwnerRef     *rest.Reference   `json:"ownerRef"`
	OrgRef       *rest.Reference   `json:"orgRef"`
}

// Uplink is an EdgeGatewayUplink.
type Uplink struct {
	ID           string          `json:"uplinkId"`
	Name         string          `json:"uplinkName"`
	Subnets      *Values[Subnet] `json:"subnets"`
	Connected    bool            `json:"connected"`
	Dedicated    bool            `json:"dedicated"`
	UsingIPSpace *bool           `json:"usingIpSpace,omitempty" since:"37.1"`
	BackingType  string          `json:"backingType,omitempty" since:"37.1"`
}

// Subnet is an EdgeGatewaySubnet.
type Subnet struct {
	Gateway      string        `json:"gateway"`
	PrefixLength int           `json:"prefixLength"`
	Ranges       Values[Range] `json:"ipRanges"`
	Enabled      bool          `json:"enabled"`
	TotalIPCount int           `json:"totalIpCount"`
	PrimaryIP    string        `json:"primaryIp"`
}

// Range is an IpRange.
type Range struct {
	Start string `json:"startAddress"`
	End   string `json:"endAddress"`
}

// UsedAddress is a GatewayUsedIpAddress.
type UsedAddress struct {
	NetworkRef *rest.Reference `json:"networkRef"`
	Address    string          `json:"ipAddress"`
	Category   string          `json:"category"`
}

// LoadBalancerSettings is an EdgeGatewayLoadBalancerConfig.
type LoadBalancerSettings struct {
	Enabled        bool   `json:"enabled"`
	ServiceNetwork string `json:"serviceNetworkDefinition,omitempty"`
	// LicenseType gave way to FeatureSet in API version 37.0.
	LicenseType string `json:"licenseType,omitempty"`
	FeatureSet  string `json:"supportedFeatureSet,omitempty" since:"37.0"`
}

// Assignment is a LoadBalancerServiceEngineGroupAssignment.
type Assignment struct {
	ID              string          `json:"id"`
	Max             *int            `json:"maxVirtualServices"`
	Min             *int            `json:"minVirtualServices"`
	Deployed        int             `json:"numDeployedVirtualServices"`
	EngineGroupRef  *rest.Reference `json:"serviceEngineGroupRef"`
	GatewayRef      *rest.Reference `json:"gatewayRef"`
	GatewayOwnerRef *rest.Reference `json:"gatewayOwnerRef"`
	GatewayOrgRef   *rest.Reference `json:"gatewayOrgRef"`
}

// Certificate is a CertificateLibraryItem, whose key is never read back.
type Certificate struct {
	ID    string `json:"id"`
	Alias string `json:"alias"`
	PEM   string `json:"certificate"`
}
