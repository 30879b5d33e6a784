package gateway

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/wire"
)

// kind describes one kind of object.
type kind struct {
	// name is for people, urnWord for URNs, collection for the route below /cloudapi/1.0.0, and code for operations.
	name, urnWord, collection, code string
	// isRule marks what has a bare UUID, a version, and no status. The gateway owns its tasks.
	isRule bool
	// mayLockOnlyItself is for the switch SeparateLocks.
	mayLockOnlyItself bool
}

// The code of NAT rules is in orange-cloudavenue/terraform-provider-cloudavenue#841. The others follow its pattern.
var (
	natRules        = &kind{name: "NAT rule", urnWord: "natRule", collection: "natRules", code: "NAT_RULE", isRule: true}
	firewallRules   = &kind{name: "firewall rule", urnWord: "firewallRule", collection: "firewallRules", code: "FIREWALL_RULE", isRule: true}
	portProfiles    = &kind{name: "port profile", urnWord: "applicationPortProfile", collection: "applicationPortProfiles", code: "APPLICATION_PORT_PROFILE"}
	ipSets          = &kind{name: "IP set", urnWord: "firewallGroup", collection: "firewallGroups", code: "FIREWALL_GROUP"}
	pools           = &kind{name: "pool", urnWord: "loadBalancerPool", collection: "loadBalancer/pools", code: "LOAD_BALANCER_POOL", mayLockOnlyItself: true}
	virtualServices = &kind{
		name: "virtual service", urnWord: "loadBalancerVirtualService", collection: "loadBalancer/virtualServices",
		code: "LOAD_BALANCER_VIRTUAL_SERVICE", mayLockOnlyItself: true,
	}
)

// path is the pattern of one object's route.
func (k *kind) path() string { return v1 + k.collection + "/urn:vcloud:" + k.urnWord + ":{id}" }

func operation(word, code, verb string) model.Operation {
	return model.Operation{Name: word + verb, Code: code + "_" + strings.ToUpper(verb), Duration: model.GatewayTime}
}

func (s *State) newObject(k *kind, g *gateway, body wire.Body) *object {
	o := &object{Entity: s.world.NewEntity(k.urnWord, k.collection, body.Head().Name), kind: k, gateway: g, body: body}
	body.Head().ID = o.Self.URN
	if k.isRule {
		body.Head().ID = o.ID
	}
	return o
}

// finder returns the finder of an object. A rule is named after its gateway in the path.
func (s *State) finder(k *kind) rest.Finder[*object] {
	return func(c *rest.Call) (*object, *refusal.Refusal) {
		id := cmp.Or(c.Child, c.Target)
		o := model.Find(s.objects, func(o *object) bool { return o.kind == k && o.ID == id })
		if o == nil || k.isRule && (o.gateway.ID != c.Target || o.making) {
			return nil, s.world.Missing(k.code+"_VIEW", id)
		}
		return o, nil
	}
}

// changeOf returns the change of an object, without its checks and its effect.
func changeOf(o *object, verb string) model.Change {
	change := model.Change{Op: operation(o.kind.urnWord, o.kind.code, verb), Object: &o.Entity, MayLockOnlyItself: o.kind.mayLockOnlyItself}
	if o.gateway != nil {
		change.Gateway = o.gateway.Gateway
	}
	if o.kind.isRule {
		change.Object = &o.gateway.Entity
	}
	return change
}

// complete makes the checks of a request's body that need no state, and fills in the defaults.
func complete[T any, Body interface {
	*T
	wire.Body
}](c *rest.Call, body Body) *refusal.Refusal {
	named := refusal.Unless(body.Head().Name != "", refusal.Invalid("Bad request: name is required."))
	return cmp.Or(named, wire.RefuseNewerFields(c.Version, *body), body.Complete())
}

// create starts the task that makes an object. The object holds its name and its address from the start.
func (s *State) create(c *rest.Call, k *kind, g *gateway, body wire.Body) (rest.Reply, *refusal.Refusal) {
	o := s.newObject(k, g, body)
	change := changeOf(o, "Create")
	if k == natRules && s.switches.NATTaskNamesRule {
		change.Object = &o.Entity
	}
	change.Refused = s.check(o, body)
	change.Begin = func() { o.making, s.objects = true, append(s.objects, o) }
	end := func() { o.making, o.made, o.changed = false, time.Now(), time.Now() }
	change.Effect = func(*model.Task) *refusal.Refusal {
		end()
		if refused := s.check(o, body); refused != nil {
			return refused
		}
		s.place(o)
		return nil
	}
	change.Failed = func() {
		end()
		o.stuckStatus = failed
		if k.isRule || !s.switches.FailedCreateLeavesObject || s.checkReferences(o, body) != nil {
			s.remove(o)
		}
	}
	return c.StartChange(change)
}

// update starts the task that replaces an object with the body. It is refused with stale, if that is not nil.
func (s *State) update(c *rest.Call, o *object, body wire.Body, stale *refusal.Refusal) (rest.Reply, *refusal.Refusal) {
	if id := body.Head().ID; id != "" && id != o.id() {
		return rest.Reply{}, refusal.Invalid("Bad request: the id %s in the body is not the one in the path.", id)
	}
	body.Head().ID = o.id()
	change := changeOf(o, "Update")
	change.Refused = cmp.Or(refuseIfSystem(o), stale, s.check(o, body))
	change.Effect = func(*model.Task) *refusal.Refusal {
		if refused := s.check(o, body); refused != nil {
			return refused
		}
		o.body, o.Name, o.changed, o.stuckStatus = body, body.Head().Name, time.Now(), ""
		s.place(o)
		return nil
	}
	return c.StartChange(change)
}

func (s *State) delete(c *rest.Call, o *object) (rest.Reply, *refusal.Refusal) {
	change := changeOf(o, "Delete")
	change.Refused, change.InUse = refuseIfSystem(o), s.refuseIfUsed(o)
	change.Effect = func(*model.Task) *refusal.Refusal {
		if refused := s.refuseIfUsed(o); refused != nil {
			return refused
		}
		s.remove(o)
		return nil
	}
	return c.StartChange(change)
}

func (s *State) remove(o *object) { o.Gone, s.objects = true, model.Without(s.objects, o) }

func refuseIfSystem(o *object) *refusal.Refusal {
	return refusal.Unless(!o.system, refusal.Invalid("The %s %s belongs to the system, and cannot be changed.", o.kind.name, o.Name))
}

// refuseIfUsed has words of its own, since no source has VCD's.
func (s *State) refuseIfUsed(o *object) *refusal.Refusal {
	if users := s.usersOf(o.id()); len(users) > 0 {
		return refusal.BadRequest("The %s %s cannot be deleted, because it is in use by the %s %s.", o.kind.name, o.Name, users[0].kind.name, users[0].Name)
	}
	return nil
}

// nextVersion returns the version that a rule has after an update. It refuses an update that was made from an older one.
func (s *State) nextVersion(stored, sent *wire.Version) (*wire.Version, *refusal.Refusal) {
	next := &wire.Version{Version: stored.Version + 1}
	if sent == nil || *sent == *stored || s.switches.IgnoreStaleVersion {
		return next, nil
	}
	stale := refusal.BadRequest("The object was modified by somebody else: its version is %d, not %d.", stored.Version, sent.Version)
	if s.switches.StaleVersionIs409 {
		stale.WithStatus(http.StatusConflict, "CONFLICT")
	}
	return next, stale
}

// check refuses a body for an object if the present state does not allow it. It runs when the request arrives, and
// again at the end of its task.
func (s *State) check(o *object, body wire.Body) *refusal.Refusal {
	if o.Gone {
		return s.world.Missing(o.kind.code+"_VIEW", o.id())
	}
	if refused := cmp.Or(s.checkName(o, body.Head().Name), s.checkReferences(o, body)); refused != nil {
		return refused
	}
	switch body := body.(type) {
	case *wire.NATRule:
		return s.checkNATRule(o, body)
	case *wire.FirewallRule:
		return s.checkFirewallRule(o, body)
	case *wire.PortProfile:
		return s.checkPortProfile(o, body)
	case *wire.Pool:
		return s.checkPool(body)
	case *wire.VirtualService:
		return s.checkVirtualService(o, body)
	}
	return nil
}

func (s *State) checkName(o *object, name string) *refusal.Refusal {
	if most := s.switches.MaxNameLength; most > 0 && len(name) > most {
		return refusal.BadRequest("The name %s is longer than %d characters.", name, most)
	}
	mayRepeat := o.kind == firewallRules || o.kind == natRules && !s.switches.UniqueRuleNames || o.kind == portProfiles && s.switches.RepeatedProfileNames
	twin := model.Find(s.objects, func(other *object) bool {
		return other != o && other.kind == o.kind && other.Name == name && !other.system && other.isAvailableOn(o.gateway)
	})
	return refusal.Unless(mayRepeat || twin == nil, refusal.DuplicateName(name))
}

// isAvailableOn reports whether objects of the gateway can use this one. An IP set belongs to the gateway's VDC group,
// if it has one.
func (o *object) isAvailableOn(g *gateway) bool {
	return o.gateway == nil || o.gateway == g || o.kind == ipSets && g.Group != nil
}

// checkReferences refuses a body that refers to something which is not there. It also fills in the references' names.
func (s *State) checkReferences(o *object, body wire.Body) *refusal.Refusal {
	for _, ref := range body.Uses() {
		if ref == nil {
			continue
		}
		if cert := s.certificateOf(ref.ID); cert != nil {
			ref.Name = cert.Alias
			continue
		}
		used := s.byID(ref.ID)
		switch {
		case used == nil || !used.isAvailableOn(o.gateway):
			return s.world.Missing(o.kind.code+"_UPDATE", ref.ID)
		case used.making:
			return used.RefuseIfLocked()
		case !used.works():
			return refusal.BadRequest("The %s %s cannot be used, because its realization has failed.", used.kind.name, used.Name)
		}
		ref.Name = used.Name
	}
	return nil
}
