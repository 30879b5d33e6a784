package edge

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/collection"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// NATType says what a rule translates.
type NATType string

// These are the types of NAT rule.
const (
	SNAT      NATType = "SNAT"
	DNAT      NATType = "DNAT"
	NoSNAT    NATType = "NO_SNAT"
	NoDNAT    NATType = "NO_DNAT"
	Reflexive NATType = "REFLEXIVE"
)

// NATRule translates between an external and an internal address.
type NATRule struct {
	Meta
	Enabled bool    `json:"enabled"`
	Type    NATType `json:"type"`
	// External and Internal are each an address or a CIDR.
	External string `json:"externalAddresses"`
	Internal string `json:"internalAddresses"`
	// ExternalPort is the outer port of a DNAT rule, and PortProfile holds the inner one. Without them the rule takes every port.
	ExternalPort string `json:"dnatExternalPort,omitempty"`
	PortProfile  *Ref   `json:"applicationPortProfile,omitempty"`
	// SNATDestination limits an SNAT rule to traffic for an address or a CIDR.
	SNATDestination string `json:"snatDestinationAddresses,omitempty"`
	// FirewallMatch is MATCH_INTERNAL_ADDRESS, which is the default, MATCH_EXTERNAL_ADDRESS or BYPASS.
	FirewallMatch string `json:"firewallMatch,omitempty"`
	// Priority decides between rules that match the same traffic. The lower one wins.
	Priority int `json:"priority"`
}

// natRules is the list of NAT rules. It has a status, which the single rules lack.
type natRules struct {
	status Status
	rules  []NATRule
}

type natPage struct {
	Status Status `json:"status"`
	// Values is null on some empty pages, but it is never missing along with Status.
	Values []NATRule `json:"values"`
}

// UnmarshalJSON also reads the type from the field that VCD has deprecated, which older clients still write.
func (r *NATRule) UnmarshalJSON(body []byte) error {
	type plain NATRule
	var wire struct {
		plain
		RuleType NATType `json:"ruleType"`
	}
	err := json.Unmarshal(body, &wire)
	*r = NATRule(wire.plain)
	r.Type = cmp.Or(r.Type, wire.RuleType)
	return err
}

func (g *Gateway) natRules() collection.Collection[NATRule, NATRule] {
	return collection.Collection[NATRule, NATRule]{
		Session: g.session, Kind: "NAT rule", Path: g.path("/nat/rules"), List: g.NATRules, Unseen: &g.state.unseenNAT,
		Forget: func() {
			g.state.nat.Forget()
			g.state.usedAddresses.Forget()
		},
	}
}

func (g *Gateway) readNAT(ctx context.Context, maxAge time.Duration) (natRules, error) {
	list, err := g.state.nat.Get(ctx, g.session, "", maxAge, func(ctx context.Context) (list natRules, _ error) {
		pages, err := rest.CursorPages[natPage](ctx, g.session.Client, rest.Get(g.path("/nat/rules")))
		for _, page := range pages {
			if page.Status == "" && page.Values == nil {
				return natRules{}, rest.Errorf(rest.ErrUnavailable, "the reply is no list of rules; something other than VCD may have answered")
			}
			list.status, list.rules = page.Status, append(list.rules, page.Values...)
		}
		return list, err
	})
	return list, rest.Wrap(err, "list the NAT rules of edge gateway %q", g.Name)
}

// NATRules lists the gateway's NAT rules.
func (g *Gateway) NATRules(ctx context.Context, maxAge time.Duration) ([]NATRule, error) {
	list, err := g.readNAT(ctx, maxAge)
	return list.rules, err
}

// CreateNATRule makes a NAT rule.
func (g *Gateway) CreateNATRule(ctx context.Context, rule NATRule) (NATRule, error) {
	return g.natRules().Create(ctx, rule.Identity(), rule)
}

// UpdateNATRule changes a NAT rule.
func (g *Gateway) UpdateNATRule(ctx context.Context, id string, edit func(*NATRule)) error {
	return g.natRules().Update(ctx, id, infallible(edit))
}

// DeleteNATRule deletes a NAT rule.
func (g *Gateway) DeleteNATRule(ctx context.Context, id string) error {
	return g.natRules().Delete(ctx, id)
}

// AwaitNATRules waits until the NAT rules are realized. They have one status together, so a failure may be another's rule.
func (g *Gateway) AwaitNATRules(ctx context.Context) error {
	return awaitRealized(ctx, "the NAT rules", func(maxAge time.Duration) (Status, error) {
		list, err := g.readNAT(ctx, maxAge)
		return list.status, err
	})
}
