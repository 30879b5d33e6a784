package gateway

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/traffic"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/wire"
)

func getNATRule(c *rest.Call, o *object) (rest.Reply, *refusal.Refusal) {
	return ok(wire.AsOf(c.Version, *bodyOf[*wire.NATRule](o)))
}

// listNATRules has no filter and no page numbers. The Link header holds a cursor for the next page, if there is one.
func (s *State) listNATRules(c *rest.Call, g *gateway) (rest.Reply, *refusal.Refusal) {
	params, err := url.ParseQuery(c.URL.RawQuery)
	size, sizeErr := strconv.Atoi(cmp.Or(params.Get("pageSize"), "25"))
	// The cursor is a position, so a rule that is deleted between two pages makes the client miss another.
	first, cursorErr := strconv.Atoi(cmp.Or(params.Get("cursor"), "0"))
	params.Del("pageSize")
	params.Del("cursor")
	if cmp.Or(err, sizeErr, cursorErr) != nil || size < 1 || first < 0 || len(params) > 0 {
		return rest.Reply{}, refusal.Invalid("The list of NAT rules takes only a pageSize, and the cursor that it has given out.")
	}
	size = min(size, s.world.MaxPageSize)
	rules := listed(s, g, func(_ *object, rule *wire.NATRule) wire.NATRule { return wire.AsOf(c.Version, *rule) })
	first = min(first, len(rules))
	next := min(first+size, len(rules))
	answer, _ := ok(struct {
		Status string         `json:"status"`
		Values []wire.NATRule `json:"values"`
	}{g.status(), rules[first:next]})
	if next < len(rules) {
		answer.Header.Set("Link", fmt.Sprintf(`<%s%s?cursor=%08d&pageSize=%d>;rel="nextPage";type="application/json";model="EdgeNatRules"`, c.BaseURL, c.URL.Path, next, size))
	}
	return answer, nil
}

func (s *State) createNATRule(c *rest.Call, g *gateway, rule wire.NATRule) (rest.Reply, *refusal.Refusal) {
	unversioned := refusal.Unless(rule.Version == nil, refusal.Invalid("Bad request: a new rule has no version."))
	if refused := cmp.Or(unversioned, complete(c, &rule)); refused != nil {
		return rest.Reply{}, refused
	}
	rule.Version = &wire.Version{}
	return s.create(c, natRules, g, &rule)
}

func (s *State) updateNATRule(c *rest.Call, o *object, rule wire.NATRule) (rest.Reply, *refusal.Refusal) {
	versioned := refusal.Unless(rule.Version != nil, refusal.Invalid("Bad request: an update needs the version that was read."))
	if refused := cmp.Or(versioned, complete(c, &rule)); refused != nil {
		return rest.Reply{}, refused
	}
	var stale *refusal.Refusal
	rule.Version, stale = s.nextVersion(bodyOf[*wire.NATRule](o).Version, rule.Version)
	return s.update(c, o, &rule, stale)
}

func (s *State) checkNATRule(o *object, rule *wire.NATRule) *refusal.Refusal {
	if rule.Profile != nil {
		if profile := bodyOf[*wire.PortProfile](s.byID(rule.Profile.ID)); profile == nil || !profile.UsableForNAT {
			return refusal.Invalid("Bad request: %s is not a port profile with one port, as NAT needs.", rule.Profile.Name)
		}
	}
	if rule.Type == traffic.SNAT && s.switches.NoVirtualServiceOnSNATAddress {
		for other, service := range each[*wire.VirtualService](s, o.gateway) {
			if service.Address == rule.ExternalAddresses {
				return refusal.BadRequest("The IP address %s is in use by the virtual service %s.", service.Address, other.Name)
			}
		}
	}
	return s.checkExternal(o.gateway, rule.ExternalAddresses)
}

func (s *State) renderProfile(o *object, stored *wire.PortProfile) wire.PortProfile {
	profile := *stored
	profile.Status, profile.ContextEntityID = s.statusOf(o), nil
	return profile
}

func (s *State) getProfile(_ *rest.Call, o *object) (rest.Reply, *refusal.Refusal) {
	return ok(s.renderProfile(o, bodyOf[*wire.PortProfile](o)))
}

func (s *State) listProfiles(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	// All VDCs of the org are on one NSX-T manager, so each of them sees every profile.
	context := c.FilterValue("_context")
	if context != "" && !s.isContext(context) {
		return rest.Reply{}, s.world.Missing("APPLICATION_PORT_PROFILE_VIEW", context)
	}
	return rest.Listing[wire.PortProfile]{Fields: map[string]func(wire.PortProfile) string{
		"id":           func(p wire.PortProfile) string { return p.ID },
		"name":         func(p wire.PortProfile) string { return p.Name },
		"scope":        func(p wire.PortProfile) string { return p.Scope },
		"orgRef.id":    func(p wire.PortProfile) string { return p.OrgRef.URN() },
		"usableForNAT": func(p wire.PortProfile) string { return strconv.FormatBool(p.UsableForNAT) },
		"_context":     func(wire.PortProfile) string { return context },
	}}.Page(c, listed(s, nil, s.renderProfile))
}

func (s *State) createProfile(c *rest.Call, profile wire.PortProfile) (rest.Reply, *refusal.Refusal) {
	placed := profile.OrgRef.URN() == s.world.Org.Ref().URN && profile.ContextEntityID != nil && s.isContext(*profile.ContextEntityID)
	unplaced := refusal.Invalid("Bad request: a port profile needs the org as its orgRef, and a VDC or a VDC group as its contextEntityId.")
	if refused := cmp.Or(complete(c, &profile), refusal.Unless(placed, unplaced)); refused != nil {
		return rest.Reply{}, refused
	}
	profile.OrgRef = rest.Refer(s.world.Org.Ref())
	return s.create(c, portProfiles, nil, &profile)
}

func (s *State) updateProfile(c *rest.Call, o *object, profile wire.PortProfile) (rest.Reply, *refusal.Refusal) {
	if refused := complete(c, &profile); refused != nil {
		return rest.Reply{}, refused
	}
	profile.OrgRef = rest.Refer(s.world.Org.Ref())
	return s.update(c, o, &profile, nil)
}

func (s *State) checkPortProfile(o *object, profile *wire.PortProfile) *refusal.Refusal {
	usedForNAT := slices.ContainsFunc(s.usersOf(o.id()), func(user *object) bool { return user.kind == natRules })
	return refusal.Unless(profile.UsableForNAT || !usedForNAT, refusal.BadRequest("The port profile %s is used for NAT, and so can have only one port.", o.Name))
}
