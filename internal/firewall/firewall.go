// Package firewall keeps a cluster's rules in the firewall of an edge gateway, and says what all of its rules do with some traffic.
//
// A purpose has at most two rules: one that allows its traffic, and one below it that drops the same from all other sources.
// From VCD 10.5.1 on, they hold their addresses and ports themselves. Before that they name two IP sets and a port profile,
// and a rule can be added only by replacing the whole list, for which the user must opt in. No other rule is ever changed.
package firewall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// ErrUnreadable means that VCD refuses to show the firewall, so that nothing is known about it. Remove returns it too,
// since a refusal does not prove that there are no rules. It is also an ErrForbidden of package rest.
var ErrUnreadable = fmt.Errorf("the firewall cannot be read: %w", rest.ErrForbidden)

// Options say what may be done, and how much is read.
type Options struct {
	// ReplaceList allows adding a rule by replacing the whole list, where VCD has no other way.
	// A rule that somebody else adds in the same moment is then lost.
	ReplaceList bool
	// Setting names the user's key for ReplaceList, for the text of a NeededError. It may be empty.
	Setting string
	// MaxAge is how old a shared read may be that shows that nothing is to be done.
	MaxAge time.Duration
}

// Firewall is the firewall of one gateway, as one cluster uses it. It holds no state.
// Its methods are safe for concurrent use, as long as the calls are for different purposes.
type Firewall struct {
	gateway *edge.Gateway
	owner   owner.Owner
	options Options
}

// New returns the firewall of the gateway.
func New(gateway *edge.Gateway, o owner.Owner, options Options) Firewall {
	return Firewall{gateway: gateway, owner: o, options: options}
}

// Policy is what a purpose needs of the firewall.
type Policy struct {
	// Traffic is to be allowed.
	Traffic
	// DropOthers asks that no other source reaches the same destinations and ports.
	DropOthers bool
}

// restricts is false if the sources leave no others to drop.
func (p Policy) restricts() bool {
	return p.DropOthers && len(allAddresses.without(regionOf(p.Traffic)[bySource])) > 0
}

// others is the traffic that the policy wants dropped.
func (p Policy) others() region {
	r := regionOf(p.Traffic)
	r[bySource] = allAddresses.without(r[bySource])
	return r
}

func (p Policy) validate() error {
	if err := p.Traffic.validate(); err != nil {
		return err
	}
	if p.restricts() && len(addressTexts(p.Destinations)) == 0 {
		return rest.Errorf(rest.ErrInvalid, "a rule that drops other sources needs a destination, or it would drop the traffic of everybody on the gateway")
	}
	return nil
}

// NeededError means that the firewall does not do what a Policy asks, and that we may not add the rules. Its text tells an operator which to add.
type NeededError struct {
	Gateway string
	Policy  Policy
	// Reason says why we do not add them, and what would let us.
	Reason string
}

func (e *NeededError) Error() string {
	rules := fmt.Sprintf("this rule, above any that drops the same traffic: ALLOW, %s", e.Policy.Traffic)
	if e.Policy.restricts() {
		others := e.Policy.Traffic
		others.Sources = nil
		rules = fmt.Sprintf("these two rules, in this order and above any other that matches the same traffic: (1) ALLOW, %s; (2) DROP, %s", e.Policy.Traffic, others)
	}
	return fmt.Sprintf("add to the firewall of edge gateway %q %s. %s", e.Gateway, rules, e.Reason)
}

// FailedError means that the rules are as the Policy asks, but that NSX has failed to realize the gateway's list.
// The list has one status for all its rules, so the fault may well be in somebody else's.
type FailedError struct {
	Gateway string
	// SourcesChanged says that the call has changed who is let in. NSX may then still go by the former rules.
	SourcesChanged bool
}

func (e *FailedError) Error() string {
	return fmt.Sprintf("NSX has failed to realize a firewall rule of edge gateway %q, which may be anybody's; correct that rule, or ask VCD's provider to look at NSX", e.Gateway)
}

func (f Firewall) needsOptIn(policy Policy) error {
	reason := "This VCD can add a rule only by replacing the whole list, which loses a rule that somebody else adds in the same moment"
	if f.options.Setting != "" {
		reason += "; to allow that, set " + f.options.Setting
	}
	return &NeededError{Gateway: f.gateway.Name, Policy: policy, Reason: reason}
}

func (f Firewall) read(ctx context.Context) (edge.Firewall, error) {
	rules, err := f.gateway.Firewall(ctx, f.options.MaxAge)
	if errors.Is(err, rest.ErrForbidden) {
		err = rest.Errorf(ErrUnreadable, "%v; the user needs the right Organization vDC Gateway: View Firewall", err)
	}
	return rules, err
}

// Kind is a kind of object that this package makes.
type Kind string

// These are the kinds, in the order in which they can be deleted.
const (
	KindRule        Kind = "firewall rule"
	KindIPSet       Kind = "IP set"
	KindPortProfile Kind = "port profile"
)

// These are the Parts in the marks of our objects. They are stored in VCD, so they must not change.
// Their prefix tells them from the IP sets and port profiles of a load balancer.
const (
	partPrefix       = "fw-"
	partAllow        = partPrefix + "allow"
	partDrop         = partPrefix + "drop"
	partSources      = partPrefix + "from"
	partDestinations = partPrefix + "to"
	partPorts        = partPrefix + "ports"
)

// IsPart reports whether an IP set or a port profile with this purpose belongs to firewall rules.
func IsPart(purpose owner.Purpose) bool { return strings.HasPrefix(purpose.Part, partPrefix) }

// Object is a rule of the cluster's, or an IP set or port profile that was made for one.
type Object struct {
	Kind Kind
	edge.Meta
	Purpose owner.Purpose
}

// List returns the cluster's objects, its rules first. It changes nothing.
func (f Firewall) List(ctx context.Context) ([]Object, error) {
	rules, err := f.read(ctx)
	if err != nil {
		return nil, err
	}
	var objects []Object
	add := func(kind Kind, meta edge.Meta) {
		if purpose, ours := f.owner.PurposeOf(meta.Description); ours && IsPart(purpose) {
			objects = append(objects, Object{Kind: kind, Meta: meta, Purpose: purpose})
		}
	}
	for _, rule := range rules.User {
		add(KindRule, rule.Meta)
	}

	// Sets and profiles are also looked for where rules need none, since VCD may have been upgraded.
	sets, err := f.gateway.IPSets(ctx, f.options.MaxAge)
	if err != nil {
		return nil, err
	}
	for _, set := range sets {
		add(KindIPSet, set.Meta)
	}
	profiles, err := f.gateway.PortProfiles(ctx, f.options.MaxAge)
	if err != nil {
		return nil, err
	}
	for _, profile := range profiles {
		add(KindPortProfile, profile.Meta)
	}
	return objects, nil
}

func (f Firewall) objectsOf(ctx context.Context, purpose owner.Purpose) ([]Object, error) {
	objects, err := f.List(ctx)
	return slices.DeleteFunc(objects, func(o Object) bool { return !o.Purpose.Same(purpose) }), err
}

// Remove deletes the rules of a purpose, and then their IP sets and port profile. It succeeds if there are none, and needs no opt-in.
// Whatever the rules protect must be gone first.
func (f Firewall) Remove(ctx context.Context, purpose owner.Purpose) error {
	objects, err := f.objectsOf(ctx, purpose)
	if err != nil {
		return err
	}
	return f.delete(ctx, objects)
}

// delete keeps the order of List, except that a rule which drops goes first. On its own it would cut off the wanted sources too.
func (f Firewall) delete(ctx context.Context, objects []Object) error {
	rank := func(o Object) int {
		if o.Purpose.Part == partDrop {
			return 0
		}
		return 1
	}
	for _, o := range slices.SortedStableFunc(slices.Values(objects), func(a, b Object) int { return rank(a) - rank(b) }) {
		var err error
		switch o.Kind {
		case KindRule:
			err = f.gateway.DeleteFirewallRule(ctx, o.ID)
		case KindIPSet:
			err = f.gateway.DeleteIPSet(ctx, o.ID)
		case KindPortProfile:
			err = f.gateway.DeletePortProfile(ctx, o.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
