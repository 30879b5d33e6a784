package loadbalancer

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/firewall"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
)

// poolAge is how long we rely on a pool that we have read, while its summary agrees with it. Each read costs a request.
const poolAge = 30 * time.Minute

// listing is what the gateway's shared lists show, whoever it belongs to. It must not be changed.
type listing struct {
	services []edge.VirtualService
	pools    []edge.PoolSummary
	rules    []edge.NATRule
	profiles []edge.PortProfile
}

func (m *Manager) list(ctx context.Context, maxAge time.Duration) (l listing, err error) {
	if l.pools, err = m.listPools(ctx, maxAge); err != nil {
		return l, err
	}
	if l.services, err = m.gateway.VirtualServices(ctx, maxAge); err != nil && !m.isDisabled(ctx) {
		return l, needs(rightViewLoadBalancer, err)
	}
	if l.rules, err = m.gateway.NATRules(ctx, maxAge); err != nil {
		return l, needs(rightViewNAT, err)
	}
	l.profiles, err = m.gateway.PortProfiles(ctx, maxAge)
	return l, needs(rightViewNAT, err)
}

func (m *Manager) listPools(ctx context.Context, maxAge time.Duration) ([]edge.PoolSummary, error) {
	pools, err := m.gateway.Pools(ctx, maxAge)
	if err != nil && !m.isDisabled(ctx) {
		return nil, needs(rightViewLoadBalancer, err)
	}
	return pools, nil
}

// isDisabled reports whether the gateway is known to have no load balancer. VCD may then refuse to list what cannot exist.
func (m *Manager) isDisabled(ctx context.Context) bool {
	state, err := m.gateway.LoadBalancer(ctx, listAge)
	return err == nil && !state.Enabled
}

func isLoadBalancer(p owner.Purpose) bool {
	return p.Use == owner.UseService || p.Use == owner.UseEndpoint
}

// partOf returns the part in an object's mark, and whether the object belongs to a port of this load balancer.
func (m *Manager) partOf(object edge.Meta, purpose owner.Purpose) (part string, ours bool) {
	marked, ours := m.owner.PurposeOf(object.Description)
	return marked.Part, ours && marked.Same(purpose) && !firewall.IsPart(marked)
}

// portObjects are the objects of one port. Any of them can be nil.
type portObjects struct {
	// part is in the marks of all of them. It never changes, whatever becomes of the port's name and numbers.
	part    string
	service *edge.VirtualService
	pool    *edge.Pool
	rule    *edge.NATRule
	profile *edge.PortProfile
	// double is true for objects that repeat others of the same part. A crash can cause that while VCD's lists lag.
	double bool
}

// port returns the port at which the objects take traffic. It is zero if they do not tell.
func (o portObjects) port() firewall.Port {
	switch {
	case o.service != nil && len(o.service.Ports) > 0:
		return firewall.Port{Protocol: string(protocolOf(o.service.Ports[0])), Number: o.service.Ports[0].Start}
	case o.profile != nil && len(o.profile.Ports) > 0 && len(o.profile.Ports[0].Ports) > 0:
		number, _ := strconv.Atoi(o.profile.Ports[0].Ports[0]) // A range is no port of ours.
		return firewall.Port{Protocol: o.profile.Ports[0].Protocol, Number: number}
	}
	return firewall.Port{}
}

func protocolOf(port edge.ServicePort) Protocol {
	if port.Profile.Type == udpFastPath {
		return UDP
	}
	return TCP
}

// listensAt returns the address of the virtual service, or zero.
func (o portObjects) listensAt() netip.Addr {
	if o.service == nil {
		return netip.Addr{}
	}
	return addressOf(o.service.Address)
}

// address returns the one to which clients connect, or zero.
func (o portObjects) address() netip.Addr {
	if o.rule != nil {
		return addressOf(o.rule.External)
	}
	return o.listensAt()
}

func (o portObjects) namesNodeSet() bool { return o.pool != nil && o.pool.MemberGroup != nil }

// addressOf returns zero unless the text stands for one address.
func addressOf(text string) netip.Addr {
	if r, ok := edge.ParseRange(text); ok && r.First == r.Last {
		return r.First
	}
	return netip.Addr{}
}

// observed is what VCD has of one load balancer.
type observed struct {
	listing
	ports []portObjects
	// external holds the external addresses that it uses or has allocated.
	external []netip.Addr
	// inheritsAllocation is true if an allocation still has the Predecessor's description.
	inheritsAllocation bool
	// doubt says why the Predecessor's objects must not be taken over. It is nil if they may, or if there are none.
	doubt error
}

func (r *run) observe(ctx context.Context) (seen observed, err error) {
	if seen.listing, err = r.list(ctx, r.maxAge); err != nil {
		return seen, err
	}
	held, err := r.addresses.Find(ctx, r.spec.Purpose, r.spec.Note, r.maxAge)
	if err != nil {
		return seen, needs(rightAddresses, err)
	}
	for _, address := range held {
		seen.external = append(seen.external, address.IP)
	}
	own := func(object edge.Meta) (string, bool) { return r.partOf(object, r.spec.Purpose) }
	if seen.ports, err = r.gather(ctx, seen.listing, own, own, own, own); err != nil {
		return seen, err
	}
	if r.spec.Predecessor != nil {
		err = r.observePredecessor(ctx, &seen)
	}
	return seen, err
}

// selector says whether an object is wanted, and for which part.
type selector func(edge.Meta) (part string, wanted bool)

// gather sorts the wanted objects by their parts, and reads the pools among them.
func (r *run) gather(ctx context.Context, l listing, services, pools, rules, profiles selector) (all []portObjects, _ error) {
	// place returns the objects of the part that lack one of this kind.
	place := func(part string, lacks func(portObjects) bool) *portObjects {
		i := slices.IndexFunc(all, func(o portObjects) bool { return o.part == part })
		if i < 0 || !lacks(all[i]) {
			all, i = append(all, portObjects{part: part, double: i >= 0}), len(all)
		}
		return &all[i]
	}
	for _, service := range l.services {
		if part, wanted := services(service.Meta); wanted {
			place(part, func(o portObjects) bool { return o.service == nil }).service = &service
		}
	}
	for _, summary := range l.pools {
		if part, wanted := pools(summary.Meta); wanted {
			pool, err := r.readPool(ctx, summary, r.maxAge)
			if err != nil {
				return nil, err
			}
			place(part, func(o portObjects) bool { return o.pool == nil }).pool = &pool
		}
	}
	for _, rule := range l.rules {
		if part, wanted := rules(rule.Meta); wanted {
			place(part, func(o portObjects) bool { return o.rule == nil }).rule = &rule
		}
	}
	// Of two equal profiles, the one stays that the rule names which stays, since VCD would refuse to delete it.
	rank := func(profile edge.PortProfile) int {
		switch {
		case slices.ContainsFunc(all, func(o portObjects) bool { return !o.double && o.rule != nil && namesProfile(*o.rule, profile.ID) }):
			return 0
		case l.namesProfile(profile.ID):
			return 1
		}
		return 2
	}
	for turn := range 3 {
		for _, profile := range l.profiles {
			if part, wanted := profiles(profile.Meta); wanted && rank(profile) == turn {
				place(part, func(o portObjects) bool { return o.profile == nil }).profile = &profile
			}
		}
	}
	return all, nil
}

func (l listing) namesProfile(id string) bool {
	return slices.ContainsFunc(l.rules, func(rule edge.NATRule) bool { return namesProfile(rule, id) })
}

func namesProfile(rule edge.NATRule, id string) bool {
	return rule.PortProfile != nil && rule.PortProfile.ID == id
}

type rememberedPool struct {
	edge.Pool
	read time.Time
}

// readPool returns a pool with its members, which its summary lacks.
func (m *Manager) readPool(ctx context.Context, summary edge.PoolSummary, maxAge time.Duration) (edge.Pool, error) {
	var known rememberedPool
	m.remember(func() { known = m.pools[summary.ID] })
	if maxAge == readcache.Fresh || time.Since(known.read) > poolAge || !agree(known.Pool, summary) {
		pool, err := m.gateway.Pool(ctx, summary.ID, readcache.Fresh)
		if err != nil {
			return edge.Pool{}, needs(rightViewLoadBalancer, err)
		}
		known = rememberedPool{Pool: pool, read: time.Now()}
		m.remember(func() {
			maps.DeleteFunc(m.pools, func(_ string, old rememberedPool) bool { return time.Since(old.read) > poolAge })
			m.pools[summary.ID] = known
		})
	}
	known.Status = cmp.Or(summary.Status, known.Status)
	return known.Pool, nil
}

func agree(pool edge.Pool, summary edge.PoolSummary) bool {
	if pool.Meta != summary.Meta || pool.Enabled != summary.Enabled || (len(pool.HealthMonitors) > 0) != summary.ActiveMonitoring {
		return false
	}
	if pool.MemberGroup != nil {
		return summary.MemberGroupType != ""
	}
	return summary.MemberGroupType == "" && len(pool.Members) == summary.MemberCount
}

// updatePool changes a pool, and forgets what was read of it.
func (m *Manager) updatePool(ctx context.Context, gateway *edge.Gateway, id string, edit func(*edge.Pool)) error {
	defer m.remember(func() { delete(m.pools, id) })
	return gateway.UpdatePool(ctx, id, edit)
}
