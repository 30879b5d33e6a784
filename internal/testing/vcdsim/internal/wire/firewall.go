package wire

import (
	"cmp"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/traffic"
)

// MaxFirewallRules is how many rules of its own a tenant can have on a gateway.
const MaxFirewallRules = 1000

// IPSet is a FirewallGroupDetails of the type IP_SET. The other types are not simulated.
type IPSet struct {
	IPSetSummary
	Addresses  []string          `json:"ipAddresses"`
	Members    []*rest.Reference `json:"members"`
	VMCriteria []struct{}        `json:"vmCriteria"`
}

// IPSetSummary is a FirewallGroupSummary.
type IPSetSummary struct {
	Header
	Status               string          `json:"status"`
	OrgRef               *rest.Reference `json:"orgRef"`
	GatewayRef           *rest.Reference `json:"edgeGatewayRef"`
	OwnerRef             *rest.Reference `json:"ownerRef"`
	NetworkProviderScope *string         `json:"networkProviderScope"`
	Type                 string          `json:"type"`
	TypeValue            string          `json:"typeValue,omitempty" since:"35.2"`
}

func (*IPSet) Uses() []*rest.Reference { return nil }

func (s *IPSet) Complete() *refusal.Refusal {
	s.TypeValue = cmp.Or(s.TypeValue, s.Type)
	s.Type = s.TypeValue
	return cmp.Or(
		oneOf("typeValue", s.TypeValue, "IP_SET"),
		refusal.Unless(len(s.Members)+len(s.VMCriteria) == 0, refusal.Invalid("Bad request: an IP set has neither members nor vmCriteria.")),
		all(s.Addresses, addressRange),
	)
}

func addressRange(value *string) *refusal.Refusal {
	_, ok := traffic.ParseAddresses(*value)
	return refusal.Unless(ok, refusal.Invalid("Bad request: %q is no IP address, range or CIDR.", *value))
}

// RuleFields is what a firewall rule has in both versions of the firewall's API.
type RuleFields struct {
	Header
	SourceGroups      []*rest.Reference `json:"sourceFirewallGroups"`
	DestinationGroups []*rest.Reference `json:"destinationFirewallGroups"`
	Profiles          []*rest.Reference `json:"applicationPortProfiles"`
	IPProtocol        string            `json:"ipProtocol"`
	ActionValue       string            `json:"actionValue,omitempty" since:"35.2"`
	Direction         string            `json:"direction"`
	Logging           bool              `json:"logging"`
	ContextProfiles   []*rest.Reference `json:"networkContextProfiles"`
	Version           *Version          `json:"version"`
	Comments          string            `json:"comments,omitempty" since:"36.2"`
	AppliedTo         *rest.Reference   `json:"appliedTo,omitempty" since:"37.1"`
}

// OldFirewallRule is an EdgeFirewallRule of the routes under 1.0.0.
type OldFirewallRule struct {
	RuleFields
	Enabled *bool `json:"enabled"`
	// Action is the older name of ActionValue.
	Action string `json:"action,omitempty"`
}

// FirewallRule is a rule of the routes under 2.0.0, which came with VCD 10.5.1 (vmware/terraform-provider-vcd#1199).
// They are newer than VMware's OpenAPI description, and VMware's own libraries do not call them. The fields are those
// on which three public clients agree.
type FirewallRule struct {
	RuleFields
	Active               *bool      `json:"active"`
	SourceAddresses      []string   `json:"sourceFirewallIpAddresses"`
	DestinationAddresses []string   `json:"destinationFirewallIpAddresses"`
	RawPorts             []RawPorts `json:"rawPortProtocols"`
	// Position is only sent, never read back.
	Position *Position `json:"relativePosition,omitempty"`
}

// RawPorts names ports without a port profile.
type RawPorts struct {
	Layer4 Layer4 `json:"layer4Item"`
}

// Layer4 is a protocol with its ports. No ports means all.
type Layer4 struct {
	Protocol         string   `json:"protocol"`
	SourcePorts      []string `json:"sourcePorts"`
	DestinationPorts []string `json:"destinationPorts"`
}

// Position says where in the list a rule goes.
type Position struct {
	RulePosition   string `json:"rulePosition"`
	AdjacentRuleID string `json:"adjacentRuleId"`
}

func (p *Position) check() *refusal.Refusal {
	if p == nil || p.RulePosition == "TOP" || p.RulePosition == "BOTTOM" {
		return nil
	}
	return cmp.Or(oneOf("rulePosition", p.RulePosition, "BEFORE", "AFTER"), required("adjacentRuleId", p.AdjacentRuleID != ""))
}

// FirewallRules is an EdgeFirewallRules.
type FirewallRules[Rule any] struct {
	Status           string `json:"status"`
	SystemRules      []Rule `json:"systemRules"`
	UserDefinedRules []Rule `json:"userDefinedRules"`
	DefaultRules     []Rule `json:"defaultRules"`
}

// Upgraded returns the rule as 2.0.0 shows it.
func (r OldFirewallRule) Upgraded() *FirewallRule {
	r.ActionValue = cmp.Or(r.ActionValue, r.Action)
	return &FirewallRule{RuleFields: r.RuleFields, Active: r.Enabled}
}

// Downgraded returns the rule as 1.0.0 shows it. That version has no place for plain addresses and ports. The
// simulator assumes the worst: that it leaves them out, so that a rule which is read and written back loses them.
func (r *FirewallRule) Downgraded() OldFirewallRule {
	old := OldFirewallRule{RuleFields: r.RuleFields, Enabled: r.Active}
	if r.ActionValue != traffic.Reject {
		old.Action = r.ActionValue
	}
	return old
}

func (r *FirewallRule) Uses() []*rest.Reference {
	return slices.Concat(r.SourceGroups, r.DestinationGroups, r.Profiles)
}

func (r *FirewallRule) Complete() *refusal.Refusal {
	orDefault(&r.Active, true)
	r.IPProtocol, r.Direction = cmp.Or(r.IPProtocol, "IPV4_IPV6"), cmp.Or(r.Direction, traffic.InOut)
	return cmp.Or(
		r.Position.check(),
		oneOf("actionValue", r.ActionValue, traffic.Allow, traffic.Drop, traffic.Reject),
		oneOf("direction", r.Direction, traffic.In, traffic.Out, traffic.InOut),
		oneOf("ipProtocol", r.IPProtocol, "IPV4", "IPV6", "IPV4_IPV6"),
		between("the length of comments", len(r.Comments), 0, 2048),
		between("the number of groups or profiles", max(len(r.SourceGroups), len(r.DestinationGroups), len(r.Profiles)), 0, 128),
		required("each reference", !slices.Contains(r.Uses(), nil)),
		all(r.SourceAddresses, addressRange),
		all(r.DestinationAddresses, addressRange),
		all(r.RawPorts, func(raw *RawPorts) *refusal.Refusal {
			return cmp.Or(oneOf("protocol", raw.Layer4.Protocol, traffic.TCP, traffic.UDP), all(raw.Layer4.SourcePorts, portRange), all(raw.Layer4.DestinationPorts, portRange))
		}),
	)
}
