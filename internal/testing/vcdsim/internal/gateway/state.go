// Package gateway holds the services of the NSX-T edge gateways, with their rules and their routes: NAT, the firewall,
// the Advanced Load Balancer, and the addresses, port profiles, IP sets and certificates that these use. The routes and
// their rules are those of VMware's OpenAPI description, version 37.2, unless a comment names another source.
package gateway

import (
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/traffic"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/wire"
)

// These are the names of what the provider has set up.
const (
	EngineGroupName = "acme-engines"
	IPSpaceName     = "public"
	uplinkName      = "internet"
)

// These are the statuses of an object (NetworkingObjectStatusType).
const (
	pending     = "PENDING"
	configuring = "CONFIGURING"
	realized    = "REALIZED"
	failed      = "REALIZATION_FAILED"
)

// engineNetwork is where the service engines live, unless the provider chooses otherwise.
var engineNetwork = netip.MustParsePrefix("192.168.255.1/25")

// State holds the services of all gateways. The simulator's lock guards it.
type State struct {
	world    *model.World
	switches model.GatewaySwitches
	uplink   model.Entity
	gateways []*gateway
	// objects is in the order of their making, except that firewall rules are in the order in which they apply.
	objects      []*object
	certificates []*certificate
	// space is nil unless the gateways take their addresses from an IP Space.
	space *ipSpace

	// The provider's settings for load balancing hold for all gateways alike.
	engineGroups                   []*engineGroup
	LoadBalancingDisabled, Premium bool
	// FirewallFailed makes the firewall lists report that NSX has failed to realize one of their rules.
	FirewallFailed bool
}

type gateway struct {
	*model.Gateway
	// addresses is the gateway's own range, whose first address is the primary one. It is zero with an IP Space.
	addresses     model.Range
	defaultRuleID string
}

type engineGroup struct {
	model.Entity
	// slots is how many virtual services each gateway may have. It is nil for a dedicated group.
	slots *int
}

type certificate struct {
	model.Entity
	traffic.Certificate
}

// object is something that a tenant can make on or for a gateway.
type object struct {
	model.Entity
	kind *kind
	// gateway is nil for a port profile.
	gateway *gateway
	body    wire.Body
	// system marks what VCD brings along.
	system bool
	// making says that the task which makes the object still runs.
	making bool
	// made and changed are when the first and the latest task ended.
	made, changed time.Time
	// stuckStatus holds until the next update, and stuckHealth until a test clears it.
	stuckStatus, stuckHealth string
}

// New returns the services of a world that has no gateway yet.
func New(w *model.World) *State {
	s := &State{world: w, switches: w.Switches.Gateway}
	w.NetworkingWatchers = append(w.NetworkingWatchers, s.settleAllocations)
	return s
}

// AddDefaults adds what every site has: an uplink, an engine group, the system's port profiles and a first gateway.
func (s *State) AddDefaults(gatewayName string) {
	const defaultSlots = 200
	s.uplink = s.world.NewEntity("network", "externalNetworks", uplinkName)
	s.AddEngineGroup(EngineGroupName, defaultSlots)
	if s.switches.DedicatedEngineGroup {
		s.engineGroups[0].slots = nil
	}
	if s.switches.IPSpaces {
		s.space = &ipSpace{Entity: s.world.NewEntity("ipSpace", "ipSpaces", IPSpaceName), addresses: externalRange(3, 99), quota: -1}
	}
	for _, known := range []traffic.PortProfile{
		{Name: "SSH", Ports: []traffic.Ports{traffic.Port(traffic.TCP, 22)}},
		{Name: "HTTP", Ports: []traffic.Ports{traffic.Port(traffic.TCP, 80)}},
		{Name: "HTTPS", Ports: []traffic.Ports{traffic.Port(traffic.TCP, 443)}},
	} {
		body := s.profileBody(known)
		body.Scope, body.OrgRef, body.UsableForNAT = "SYSTEM", nil, true
		o := s.newObject(portProfiles, nil, body)
		o.system = true
		s.objects = append(s.objects, o)
	}
	s.addGateway(gatewayName, externalRange(2, 99))
}

// AddGateway adds a further gateway. Without an IP Space, it has twenty external addresses, from .100 on.
func (s *State) AddGateway(name string) error {
	const most = 8
	if len(s.gateways) == most || model.Find(s.gateways, func(g *gateway) bool { return g.Name == name }) != nil {
		return fmt.Errorf("cannot add the gateway %q: there are %d already, or one of that name", name, most)
	}
	first := byte((80 + 20*len(s.gateways)) & 0xff)
	s.addGateway(name, externalRange(first, first+19))
	return nil
}

func (s *State) addGateway(name string, addresses model.Range) {
	g := &gateway{Gateway: s.world.AddGateway(name), defaultRuleID: s.world.NewID()}
	if s.space == nil {
		g.addresses = addresses
	}
	s.gateways = append(s.gateways, g)
}

func externalRange(first, last byte) model.Range {
	from, to := traffic.External.Addr().As4(), traffic.External.Addr().As4()
	from[3], to[3] = first, last
	return model.Range{First: netip.AddrFrom4(from), Last: netip.AddrFrom4(to)}
}

// gatewayNamed returns the gateway of that name, or the first for an empty name.
func (s *State) gatewayNamed(name string) (*gateway, error) {
	if g := model.Find(s.gateways, func(g *gateway) bool { return name == "" || g.Name == name }); g != nil {
		return g, nil
	}
	return nil, fmt.Errorf("no gateway is named %q", name)
}

// each ranges over the objects that have this type of body, on one gateway or, if g is nil, anywhere.
func each[Body wire.Body](s *State, g *gateway) iter.Seq2[*object, Body] {
	return func(yield func(*object, Body) bool) {
		for _, o := range s.objects {
			if body, is := o.body.(Body); is && (g == nil || o.gateway == g) && !yield(o, body) {
				return
			}
		}
	}
}

// id returns what the API calls the object: a UUID for a rule, and a URN for anything else.
func (o *object) id() string { return o.body.Head().ID }

func (o *object) reference() *rest.Reference { return &rest.Reference{Name: o.Name, ID: o.id()} }

func (s *State) byID(id string) *object {
	return model.Find(s.objects, func(o *object) bool { return o.id() == id })
}

// usersOf returns the objects that refer to the one with this ID.
func (s *State) usersOf(id string) []*object {
	return slices.DeleteFunc(slices.Clone(s.objects), func(o *object) bool {
		return !slices.ContainsFunc(o.body.Uses(), func(r *rest.Reference) bool { return r.URN() == id })
	})
}

func (s *State) statusOf(o *object) string {
	lagging := time.Since(o.changed) < s.switches.RealizeLag
	switch {
	case o.making:
		return pending
	case o.Locked():
		return configuring
	case o.stuckStatus != "":
		return o.stuckStatus
	case lagging && o.changed.Equal(o.made):
		return pending
	case lagging:
		return configuring
	}
	return realized
}

// works reports whether traffic obeys the object.
func (o *object) works() bool { return !o.making && o.stuckStatus != failed }

// isListed reports whether lists show the object. One with a status of its own shows while it is being made.
func (s *State) isListed(o *object) bool {
	if o.making {
		return s.switches.ListLag == 0 && !o.kind.isRule
	}
	return time.Since(o.made) >= s.switches.ListLag
}

// listed renders the objects that a list shows.
func listed[Body wire.Body, Item any](s *State, g *gateway, render func(*object, Body) Item) []Item {
	items := []Item{}
	for o, body := range each[Body](s, g) {
		if s.isListed(o) {
			items = append(items, render(o, body))
		}
	}
	return items
}

// bodyOf returns the body of an object, or nil if the object is nil or has another type of body.
func bodyOf[Body wire.Body](o *object) (body Body) {
	if o != nil {
		body, _ = o.body.(Body)
	}
	return body
}
