package loadbalancer

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/firewall"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

// This file decides what is to change. Nothing in it sends a request.

// plan is a Spec, with all that is needed to say how each of its objects should look.
type plan struct {
	spec  Spec
	owner owner.Owner
	ports []*portPlan
	// surplus holds the objects that are to be deleted.
	surplus []portObjects

	// address is the one to which clients connect.
	address  netip.Addr
	internal bool
	// engineGroup takes the new virtual services.
	engineGroup edge.Ref
	// The pools name the nodeSet or, if that is nil, list the members.
	nodeSet *edge.Ref
	members []netip.Addr

	warnings []Problem
}

// portPlan is one port of a plan.
type portPlan struct {
	Port
	// has holds the objects that the port keeps, and those that have been made for it since.
	has portObjects
	// listenAt is the address of its virtual service. With dnat, a rule leads there from the plan's address.
	listenAt    netip.Addr
	dnat        bool
	certificate *edge.Ref
}

func (p Port) forFirewall() firewall.Port {
	return firewall.Port{Protocol: string(p.Protocol), Number: int(p.Port)}
}

// The parts of ports are stored in VCD, so their form must not change. No port's name has a dot.
const (
	ownPrefix = "p."
	// inheritedPrefix shows that the objects were made by the Predecessor, so the firewall's rules for them are somebody else's.
	inheritedPrefix = "v."
	maxPartName     = 12
)

// partName shortens a port's name to the room that a mark has for it.
func partName(name string) string {
	if len(name) > maxPartName || strings.ContainsAny(name, " \t\r\n") {
		return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(name)))
	}
	return cmp.Or(name, "port")
}

// recognitions are the ways to tell that objects are those of a port, from the surest to the least sure. Objects are
// never given to a port that has nothing in common with them, or its clients would reach another port's members for a moment.
var recognitions = []func(Port, portObjects) bool{
	func(p Port, o portObjects) bool { return o.port() == p.forFirewall() },
	func(p Port, o portObjects) bool { return o.pool != nil && o.pool.DefaultPort == int(p.MemberPort) },
	func(p Port, o portObjects) bool {
		return o.part == ownPrefix+partName(p.Name) || o.part == inheritedPrefix+partName(p.Name)
	},
}

// newPlan gives each port of the Spec the objects that it can keep. All others are surplus.
func newPlan(spec Spec, o owner.Owner, present []portObjects, resent map[string]bool) *plan {
	p := &plan{spec: spec, owner: o, surplus: slices.Clone(present)}
	waiting := slices.Clone(spec.Ports)
	for _, recognises := range recognitions {
		waiting = slices.DeleteFunc(waiting, func(port Port) bool {
			i := slices.IndexFunc(p.surplus, func(objects portObjects) bool {
				sameProtocol := objects.port().Protocol == "" || objects.port().Protocol == string(port.Protocol)
				return !objects.double && sameProtocol && recognises(port, objects)
			})
			if i >= 0 {
				p.ports = append(p.ports, &portPlan{Port: port, has: p.surplus[i]})
				p.surplus = slices.Delete(p.surplus, i, i+1)
			}
			return i >= 0
		})
	}
	for _, port := range p.ports {
		p.discardFailed(&port.has, resent)
	}
	// New ports come last, so that one which VCD refuses holds up no change of the others.
	for _, port := range waiting {
		p.ports = append(p.ports, &portPlan{Port: port, has: portObjects{part: p.newPart(port)}})
	}
	return p
}

func (p *plan) keptPools() (pools []edge.Pool) {
	for _, port := range p.ports {
		if port.has.pool != nil {
			pools = append(pools, *port.has.pool)
		}
	}
	return pools
}

func (p *plan) newPart(port Port) string {
	part := ownPrefix + partName(port.Name)
	for n := 2; ; n++ {
		taken := slices.ContainsFunc(p.ports, func(other *portPlan) bool { return other.has.part == part }) ||
			slices.ContainsFunc(p.surplus, func(other portObjects) bool { return other.part == part })
		if !taken {
			return part
		}
		part = ownPrefix + partName(fmt.Sprintf("%s.%d", port.Name, n))
	}
}

// discardFailed gives up the objects that NSX has failed to realize even after they were sent again, along with those that name them.
func (p *plan) discardFailed(has *portObjects, resent map[string]bool) {
	lost := func(id string, status edge.Status) bool { return status == edge.RealizationFailed && resent[id] }
	discarded := portObjects{part: has.part}
	if has.pool != nil && lost(has.pool.ID, has.pool.Status) {
		discarded.pool, has.pool = has.pool, nil
	}
	if has.service != nil && (discarded.pool != nil || lost(has.service.ID, has.service.Status)) {
		discarded.service, has.service = has.service, nil
	}
	if has.profile != nil && lost(has.profile.ID, has.profile.Status) {
		discarded.profile, discarded.rule, has.profile, has.rule = has.profile, has.rule, nil, nil
	}
	p.surplus = append(p.surplus, discarded)
}

// kind is VCD's word for a kind of object.
type kind string

const (
	kindService kind = "virtual service"
	kindPool    kind = "pool"
	kindRule    kind = "NAT rule"
	kindProfile kind = "port profile"
)

// change is one request. It deletes the object if port is nil, creates one if the object has no ID, and otherwise updates it.
type change struct {
	kind   kind
	object edge.Ref
	port   *portPlan
}

// changes returns all that stands between the objects and the plan, in order.
func (p *plan) changes() []change {
	// Deletions come first. They close ports, and free their numbers and their room in the engine group.
	surplus := slices.Clone(p.surplus)
	for _, port := range p.ports {
		if !port.dnat {
			surplus = append(surplus, portObjects{rule: port.has.rule, profile: port.has.profile})
		}
	}
	changes := deletions(surplus)

	for _, port := range p.ports {
		pool := changeOf(port, kindPool, port.has.pool, p.shapePool)
		service := changeOf(port, kindService, port.has.service, p.shapeService)
		var dnat []change
		if port.dnat {
			dnat = slices.Concat(changeOf(port, kindProfile, port.has.profile, p.shapeProfile), changeOf(port, kindRule, port.has.rule, p.shapeRule))
		}
		if port.has.service == nil && port.has.rule == nil && !p.spec.restricted() {
			// VCD is likeliest to refuse the virtual service, and then no rule should be left.
			changes = slices.Concat(changes, pool, service, dnat)
		} else {
			// The rule holds the address while the virtual service moves away from it. And nothing may listen behind a
			// rule until that is known to have the address which the firewall protects.
			changes = slices.Concat(changes, pool, dnat, service)
		}
	}
	return changes
}

// object is one of the four kinds.
type object interface {
	edge.VirtualService | edge.Pool | edge.NATRule | edge.PortProfile
	Ref() edge.Ref
}

// changeOf returns the change that gives an object its shape, or none if it has that.
func changeOf[T object](port *portPlan, k kind, present *T, shape func(*portPlan, *T)) []change {
	if present == nil {
		return []change{{kind: k, port: port}}
	}
	wanted := *present
	shape(port, &wanted)
	if reflect.DeepEqual(wanted, *present) {
		return nil
	}
	return []change{{kind: k, object: (*present).Ref(), port: port}}
}

// deletions deletes each object before those that it names.
func deletions(all []portObjects) []change {
	var services, pools, rules, profiles []change
	for _, o := range all {
		if o.service != nil {
			services = append(services, change{kind: kindService, object: o.service.Ref()})
		}
		if o.pool != nil {
			pools = append(pools, change{kind: kindPool, object: o.pool.Ref()})
		}
		if o.rule != nil {
			rules = append(rules, change{kind: kindRule, object: o.rule.Ref()})
		}
		if o.profile != nil {
			profiles = append(profiles, change{kind: kindProfile, object: o.profile.Ref()})
		}
	}
	return slices.Concat(services, pools, rules, profiles)
}
