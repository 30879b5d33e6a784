package wire

import (
	"cmp"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/traffic"
)

// NATRule is an EdgeNatRule.
type NATRule struct {
	Header
	Enabled *bool `json:"enabled"`
	// RuleType is the older name of Type.
	RuleType                 string          `json:"ruleType,omitempty"`
	Type                     string          `json:"type,omitempty" since:"36.0"`
	Profile                  *rest.Reference `json:"applicationPortProfile"`
	ExternalAddresses        string          `json:"externalAddresses"`
	InternalAddresses        string          `json:"internalAddresses"`
	DNATExternalPort         string          `json:"dnatExternalPort,omitempty"`
	SNATDestinationAddresses string          `json:"snatDestinationAddresses,omitempty"`
	Logging                  bool            `json:"logging"`
	SystemRule               bool            `json:"systemRule"`
	FirewallMatch            string          `json:"firewallMatch,omitempty" since:"35.2"`
	Priority                 *int            `json:"priority,omitempty" since:"35.2"`
	Version                  *Version        `json:"version"`
	AppliedTo                *rest.Reference `json:"appliedTo,omitempty" since:"36.2"`
}

func (r *NATRule) Uses() []*rest.Reference { return []*rest.Reference{r.Profile} }

func (r *NATRule) Complete() *refusal.Refusal {
	orDefault(&r.Enabled, true)
	r.FirewallMatch = cmp.Or(r.FirewallMatch, traffic.MatchInternal)
	r.Type = cmp.Or(r.Type, r.RuleType)
	r.RuleType = r.Type
	if r.Type == traffic.Reflexive {
		r.RuleType = ""
	}
	// Without the right to log, the field is accepted and reads back false (the manual of vmware/terraform-provider-vcd).
	r.Logging = false
	if r.DNATExternalPort == "ANY" {
		r.DNATExternalPort = ""
	}
	return cmp.Or(
		oneOf("type", r.Type, traffic.SNAT, traffic.DNAT, traffic.NoSNAT, traffic.NoDNAT, traffic.Reflexive),
		oneOf("firewallMatch", r.FirewallMatch, traffic.MatchInternal, traffic.MatchExternal, traffic.Bypass),
		between("priority", orDefault(&r.Priority, 0), 0, 2147481599),
		addressOrCIDR("externalAddresses", r.ExternalAddresses, r.Type == traffic.NoSNAT),
		addressOrCIDR("internalAddresses", r.InternalAddresses, r.Type == traffic.NoDNAT),
		addressOrCIDR("snatDestinationAddresses", r.SNATDestinationAddresses, true),
		refusal.Unless(r.DNATExternalPort == "" || r.Type == traffic.DNAT || r.Type == traffic.NoDNAT, refusal.Invalid("Bad request: only DNAT takes a dnatExternalPort.")),
		refusal.Unless(r.DNATExternalPort == "", portRange(&r.DNATExternalPort)),
	)
}

func addressOrCIDR(field, value string, optional bool) *refusal.Refusal {
	_, ok := traffic.ParseAddresses(value)
	valid := ok && !strings.Contains(value, "-") || optional && value == ""
	return refusal.Unless(valid, refusal.Invalid("Bad request: %s is %q, and must be one IP address or a CIDR.", field, value))
}

func portRange(value *string) *refusal.Refusal {
	_, ok := traffic.ParsePorts("", *value)
	return refusal.Unless(ok, refusal.Invalid("Bad request: %q is no port and no range of ports.", *value))
}

// PortProfile is an ApplicationPortProfile.
type PortProfile struct {
	Header
	Status string          `json:"status"`
	OrgRef *rest.Reference `json:"orgRef"`
	// ContextEntityID is required to create a profile, and never read back.
	ContextEntityID      *string           `json:"contextEntityId"`
	NetworkProviderScope *string           `json:"networkProviderScope"`
	Scope                string            `json:"scope"`
	Ports                []ApplicationPort `json:"applicationPorts"`
	UsableForNAT         bool              `json:"usableForNAT"`
}

// ApplicationPort is an ApplicationPortList.
type ApplicationPort struct {
	Name             string   `json:"name"`
	Protocol         string   `json:"protocol"`
	DestinationPorts []string `json:"destinationPorts"`
}

func (*PortProfile) Uses() []*rest.Reference { return nil }

func (p *PortProfile) Complete() *refusal.Refusal {
	p.UsableForNAT = len(p.Ports) == 1 && len(p.Ports[0].DestinationPorts) <= 1
	return cmp.Or(
		oneOf("scope", p.Scope, "TENANT"),
		required("applicationPorts", len(p.Ports) > 0),
		all(p.Ports, func(port *ApplicationPort) *refusal.Refusal {
			return cmp.Or(oneOf("protocol", port.Protocol, traffic.TCP, traffic.UDP, "ICMPv4", "ICMPv6"), all(port.DestinationPorts, portRange))
		}),
	)
}
