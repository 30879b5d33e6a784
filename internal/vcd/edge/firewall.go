package edge

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/collection"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// singleRuleAPIVersion is that of VCD 10.5.1, the first to offer the firewall API 2.0.0.
const singleRuleAPIVersion = "38.1"

// Firewall is a gateway's rules. The first that matches decides: System first, then User, then Default.
type Firewall struct {
	Status  Status         `json:"status"`
	System  []FirewallRule `json:"systemRules"`
	User    []FirewallRule `json:"userDefinedRules"`
	Default []FirewallRule `json:"defaultRules"`
	// SingleRules is true if VCD can add one rule without replacing the list, and lets a rule hold addresses and ports itself.
	SingleRules bool `json:"-"`
}

// FirewallRule is a rule of either API. If it names no source, no destination or no port, it matches any.
type FirewallRule struct {
	Meta
	// Active is how the API 2.0.0 says Enabled. Use IsEnabled and SetEnabled.
	Enabled *bool `json:"enabled,omitempty"`
	Active  *bool `json:"active,omitempty"`
	// Action is ALLOW, DROP or REJECT. OldAction is its deprecated form. Use Allows.
	Action    string `json:"actionValue,omitempty"`
	OldAction string `json:"action,omitempty"`
	// Direction is IN, OUT or IN_OUT, which is the default.
	Direction string `json:"direction,omitempty"`
	// IPProtocol is IPV4, IPV6 or IPV4_IPV6, which is the default.
	IPProtocol string `json:"ipProtocol,omitempty"`

	SourceGroups      []Ref `json:"sourceFirewallGroups,omitempty"`
	DestinationGroups []Ref `json:"destinationFirewallGroups,omitempty"`
	PortProfiles      []Ref `json:"applicationPortProfiles,omitempty"`
	// Sources, Destinations and Ports add to the groups and profiles. They need SingleRules.
	Sources      []string   `json:"sourceFirewallIpAddresses,omitempty"`
	Destinations []string   `json:"destinationFirewallIpAddresses,omitempty"`
	Ports        []RawPorts `json:"rawPortProtocols,omitempty"`

	// ContextProfiles and AppliedTo narrow the rule to some applications, or to one network.
	ContextProfiles []Ref `json:"networkContextProfiles,omitempty"`
	AppliedTo       *Ref  `json:"appliedTo,omitempty"`
}

// RawPorts is ports that a rule holds itself.
type RawPorts struct {
	Layer4 Layer4Ports `json:"layer4Item"`
}

// Layer4Ports is ports of TCP or UDP.
type Layer4Ports struct {
	ProtocolPorts
	SourcePorts []string `json:"sourcePorts,omitempty"`
}

// IsEnabled reports whether the rule is in force.
func (r FirewallRule) IsEnabled() bool { return *cmp.Or(r.Active, r.Enabled, new(true)) }

// SetEnabled writes to the field of the API that VCD has.
func (r *FirewallRule) SetEnabled(enabled, singleRules bool) {
	if singleRules {
		r.Active = &enabled
	} else {
		r.Enabled = &enabled
	}
}

// Allows reports whether the rule lets through what it matches.
func (r FirewallRule) Allows() bool { return cmp.Or(r.Action, r.OldAction) == "ALLOW" }

// firewallAPI is where a VCD has its firewall rules. Where it has 2.0.0, we use nothing else,
// because 1.0.0 does not show the addresses and ports that a rule holds itself.
type firewallAPI struct {
	collection.Collection[FirewallRule, FirewallRule]
	singleRules bool
}

func (g *Gateway) firewallAPI(ctx context.Context) (firewallAPI, error) {
	version, offered, err := g.offers(ctx, singleRuleAPIVersion)
	api := firewallAPI{singleRules: offered, Collection: collection.Collection[FirewallRule, FirewallRule]{
		Session: g.session, Kind: "firewall rule", Path: g.path("/firewall/rules"), Unseen: &g.state.unseenFirewall, Forget: g.state.firewall.Forget,
		List: func(ctx context.Context, maxAge time.Duration) ([]FirewallRule, error) {
			firewall, err := g.Firewall(ctx, maxAge)
			return firewall.User, err
		},
	}}
	if offered {
		api.Path, api.APIVersion = "/cloudapi/2.0.0/edgeGateways/"+g.ID+"/firewall/rules", version
	}
	return api, err
}

// read makes one attempt. It also returns the user's rules as VCD has sent them.
func (api firewallAPI) read(ctx context.Context) (Firewall, []json.RawMessage, error) {
	body, _, err := rest.ReadJSON[json.RawMessage](ctx, api.Client, rest.Request{Method: http.MethodGet, Path: api.Path, APIVersion: api.APIVersion})
	if err != nil {
		return Firewall{}, nil, err
	}
	firewall := Firewall{SingleRules: api.singleRules}
	var raw rawRules
	err = cmp.Or(json.Unmarshal(*body, &firewall), json.Unmarshal(*body, &raw))
	// Taking another reply for an empty list would make us erase every rule.
	if err != nil || (firewall.Status == "" && firewall.User == nil && firewall.Default == nil) {
		return Firewall{}, nil, rest.Errorf(rest.ErrUnavailable, "expected firewall rules from VCD, but got %s", rest.Excerpt(*body))
	}
	return firewall, raw.User, nil
}

type rawRules struct {
	User []json.RawMessage `json:"userDefinedRules"`
}

// Firewall returns the gateway's firewall rules.
func (g *Gateway) Firewall(ctx context.Context, maxAge time.Duration) (Firewall, error) {
	api, err := g.firewallAPI(ctx)
	if err != nil {
		return Firewall{}, err
	}
	firewall, err := g.state.firewall.Get(ctx, g.session, "", maxAge, func(ctx context.Context) (Firewall, error) {
		firewall, _, err := api.read(ctx)
		return firewall, err
	})
	return firewall, rest.Wrap(err, "list the firewall rules of edge gateway %q", g.Name)
}

// InsertFirewallRule makes a rule, as a Create method does. place is given the user's rules when the change has its turn,
// and returns the index that the rule is to have.
//
// Without SingleRules this replaces the whole list. All other rules are sent back as they were read a moment before, with
// their IDs and in their order. But the list has no version, so a rule that somebody adds in that moment is lost.
func (g *Gateway) InsertFirewallRule(ctx context.Context, rule FirewallRule, place func(rules []FirewallRule) int) (FirewallRule, error) {
	api, err := g.firewallAPI(ctx)
	if err != nil {
		return FirewallRule{}, err
	}
	rule.SetEnabled(true, api.singleRules)
	return api.CreateBy(ctx, rule.Identity(), func() (*rest.Request, error) {
		firewall, raw, err := api.read(ctx)
		if err != nil {
			return nil, err
		}
		if api.singleRules {
			return api.postRule(rule, firewall.User, place(firewall.User))
		}
		if !firewall.Status.settled() || collection.Lags(api.Unseen, firewall.User) {
			// Sending this list would erase a rule that it does not show yet.
			return nil, rest.Errorf(rest.ErrBusy, "an earlier change of the firewall has not taken effect yet")
		}
		return api.putList(rule, raw, place(firewall.User))
	})
}

type rulePosition struct {
	Position string `json:"rulePosition"`
	Adjacent string `json:"adjacentRuleId"`
}

func (api firewallAPI) postRule(rule FirewallRule, rules []FirewallRule, index int) (*rest.Request, error) {
	var position rulePosition // A rule without one comes last.
	if index < len(rules) {
		position = rulePosition{Position: "BEFORE", Adjacent: rules[index].ID}
	}
	request, err := rest.WithJSON(http.MethodPost, api.Path, struct {
		FirewallRule
		Position rulePosition `json:"relativePosition,omitzero"`
	}{rule, position})
	request.APIVersion = api.APIVersion
	return &request, err
}

func (api firewallAPI) putList(rule FirewallRule, rules []json.RawMessage, index int) (*rest.Request, error) {
	added, err := json.Marshal(rule)
	if err != nil {
		return nil, err
	}
	request, err := rest.WithJSON(http.MethodPut, api.Path, rawRules{User: slices.Insert(rules, index, added)})
	return &request, err
}

// UpdateFirewallRule changes one rule. It never replaces the list.
func (g *Gateway) UpdateFirewallRule(ctx context.Context, id string, edit func(*FirewallRule)) error {
	api, err := g.firewallAPI(ctx)
	if err != nil {
		return err
	}
	return api.Update(ctx, id, infallible(edit))
}

// DeleteFirewallRule deletes one rule. It never replaces the list.
func (g *Gateway) DeleteFirewallRule(ctx context.Context, id string) error {
	api, err := g.firewallAPI(ctx)
	if err != nil {
		return err
	}
	return api.Delete(ctx, id)
}

// AwaitFirewall waits until the firewall rules are realized. They have one status together, so a failure may be another's rule.
func (g *Gateway) AwaitFirewall(ctx context.Context) error {
	return awaitRealized(ctx, "the firewall rules", func(maxAge time.Duration) (Status, error) {
		firewall, err := g.Firewall(ctx, maxAge)
		return firewall.Status, err
	})
}
