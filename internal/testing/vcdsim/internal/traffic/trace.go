package traffic

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// Path is what becomes of a packet.
type Path struct {
	// Dropped says why the packet gets nowhere. It is empty if the packet arrives.
	Dropped string
	// Source is the sender's address after SNAT.
	Source string
	// Targets holds each address:port at which the packet may arrive.
	Targets []string
	// LoadBalancer is the virtual service that has taken the packet, if one has.
	LoadBalancer *LoadBalancer
}

type packet struct {
	source, destination netip.Addr
	port                int
	protocol            string
}

func (p packet) arrives() Path {
	return Path{Source: p.source.String(), Targets: []string{target(p.destination, p.port)}}
}

func target(address netip.Addr, port int) string { return fmt.Sprintf("%s:%d", address, port) }

func dropped(format string, args ...any) Path { return Path{Dropped: fmt.Sprintf(format, args...)} }

// Trace follows the first packet of a TCP or UDP connection. A source in none of the org's networks is outside.
func (t Traffic) Trace(source, destination string, port int, protocol string) Path {
	from, fromErr := netip.ParseAddr(source)
	to, toErr := netip.ParseAddr(destination)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return dropped("that is no packet: %v", err)
	}
	p := packet{from, to, port, protocol}
	home := t.networkOf(from)
	switch {
	case home == nil:
		return t.fromOutside(p)
	case External.Contains(to) && home.Gateway != "" && t.gatewayAt(to) == home.Gateway:
		if t.NoHairpin {
			return dropped("the gateway %s does not turn its own networks' traffic around", home.Gateway)
		}
		return t.enter(home.Gateway, p)
	}
	// The firewall of an NSX-T gateway sits on its uplink, so it does not see what stays behind the gateway.
	if path, stays := t.behind(home.Gateway, p); stays {
		return path
	}
	if home.Prefix.Contains(to) {
		return p.arrives()
	}
	if home.Gateway == "" {
		return dropped("the network %s has no gateway", home.Prefix)
	}
	return t.leave(home.Gateway, p)
}

func (t Traffic) networkOf(address netip.Addr) *Network {
	if i := slices.IndexFunc(t.Networks, func(n Network) bool { return n.Prefix.Contains(address) }); i >= 0 {
		return &t.Networks[i]
	}
	return nil
}

// gatewayAt returns the gateway that uses an external address, or "".
func (t Traffic) gatewayAt(address netip.Addr) string {
	for _, lb := range t.LoadBalancers {
		if lb.Address == address.String() {
			return lb.Gateway
		}
	}
	for _, rule := range t.NATRules {
		if Covers(rule.ExternalAddress, address) {
			return rule.Gateway
		}
	}
	return ""
}

func (t Traffic) fromOutside(p packet) Path {
	if !External.Contains(p.destination) {
		return dropped("no route leads from outside to %s", p.destination)
	}
	gateway := t.gatewayAt(p.destination)
	if gateway == "" {
		return dropped("no gateway uses the address %s", p.destination)
	}
	return t.enter(gateway, p)
}

// enter takes a packet for an external address through DNAT and the firewall.
func (t Traffic) enter(gateway string, outer packet) Path {
	inner := outer
	rule := t.firstNATRule(gateway, func(r NATRule) bool {
		inbound := r.Type == DNAT || r.Type == NoDNAT || r.Type == Reflexive
		return inbound && Covers(r.ExternalAddress, outer.destination) && anyHolds(r.outerPorts(), outer.protocol, outer.port)
	})
	match := MatchExternal
	if rule != nil && rule.Type != NoDNAT {
		match = rule.FirewallMatch
		inner.destination = firstOf(rule.InternalAddress)
		if len(rule.Ports) > 0 && rule.Ports[0].First == rule.Ports[0].Last {
			inner.port = rule.Ports[0].First
		}
	} else if t.FirewallSkipsVirtualServices {
		match = Bypass
	}
	path, known := t.behind(gateway, inner)
	if !known {
		return dropped("nothing takes %s traffic at %s", inner.protocol, target(inner.destination, inner.port))
	}
	if why := t.filter(gateway, In, match, inner, outer); why != "" {
		return Path{Dropped: why}
	}
	return path
}

// outerPorts returns the ports on which a DNAT rule takes traffic. Without a port profile it takes all, whatever its
// external port says (vmware/cloud-provider-for-cloud-director#43).
func (r NATRule) outerPorts() []Ports {
	if len(r.Ports) == 0 {
		return []Ports{AllPorts(TCP), AllPorts(UDP)}
	}
	if ports, given := ParsePorts(r.Ports[0].Protocol, r.ExternalPort); given {
		return []Ports{ports}
	}
	return []Ports{AllPorts(r.Ports[0].Protocol)}
}

// leave takes a packet through SNAT and the firewall to the outside.
func (t Traffic) leave(gateway string, inner packet) Path {
	rule := t.firstNATRule(gateway, func(r NATRule) bool {
		outbound := r.Type == SNAT || r.Type == NoSNAT || r.Type == Reflexive
		toThere := r.Destination == "" || Covers(r.Destination, inner.destination)
		onThatPort := len(r.Ports) == 0 || anyHolds(r.Ports, inner.protocol, inner.port)
		return outbound && Covers(r.InternalAddress, inner.source) && toThere && onThatPort
	})
	if rule == nil || rule.Type == NoSNAT {
		return dropped("no SNAT rule of the gateway %s gives %s an external address", gateway, inner.source)
	}
	outer := inner
	outer.source = firstOf(rule.ExternalAddress)
	if why := t.filter(gateway, Out, rule.FirewallMatch, inner, outer); why != "" {
		return Path{Dropped: why}
	}
	if External.Contains(outer.destination) || t.networkOf(outer.destination) != nil {
		return t.fromOutside(outer)
	}
	return outer.arrives()
}

func firstOf(addresses string) netip.Addr {
	r, _ := ParseAddresses(addresses)
	return r.First
}

// firstNATRule returns the enabled rule that matches and has the lowest priority, or nil. Among equals it takes the oldest.
func (t Traffic) firstNATRule(gateway string, matches func(NATRule) bool) *NATRule {
	var best *NATRule
	for _, r := range t.NATRules {
		if r.Gateway == gateway && !r.Disabled && matches(r) && (best == nil || r.Priority < best.Priority) {
			best = &r
		}
	}
	return best
}

// filter returns why the firewall drops a packet, or "". The NAT rule's firewallMatch says which form of it counts.
func (t Traffic) filter(gateway, direction, match string, inner, outer packet) string {
	p := inner
	switch match {
	case Bypass:
		return ""
	case MatchExternal:
		p = outer
	}
	for _, r := range t.FirewallRules {
		applies := r.Gateway == gateway && !r.Disabled && !r.Narrowed && (r.Direction == InOut || r.Direction == direction)
		onThatPort := r.Ports == nil || anyHolds(r.Ports, p.protocol, p.port)
		if !applies || !onThatPort || !anyCovers(r.Sources, p.source) || !anyCovers(r.Destinations, p.destination) {
			continue
		}
		if r.Action == Allow {
			return ""
		}
		return fmt.Sprintf("the firewall rule %q drops it", r.Name)
	}
	if t.FirewallAllowsByDefault {
		return ""
	}
	return "the firewall's default rule drops it"
}

// behind delivers a packet to a virtual service or a network of the gateway. It reports false if there is none for it.
func (t Traffic) behind(gateway string, p packet) (Path, bool) {
	var closed bool
	for _, lb := range t.LoadBalancers {
		if lb.Gateway != gateway || lb.Address != p.destination.String() {
			continue
		}
		switch {
		case !anyHolds(lb.Ports, p.protocol, p.port):
			closed = true
		case !lb.Serves:
			return dropped("the virtual service %q is disabled or has not been made", lb.Name), true
		case len(lb.Pool.Targets) == 0:
			return dropped("the pool %q has no enabled member", lb.Pool.Name), true
		default:
			return Path{Source: p.source.String(), Targets: lb.Pool.Targets, LoadBalancer: &lb}, true
		}
	}
	if closed {
		return dropped("no virtual service takes %s traffic at %s", p.protocol, target(p.destination, p.port)), true
	}
	if n := t.networkOf(p.destination); n != nil && gateway != "" && n.Gateway == gateway {
		return p.arrives(), true
	}
	return Path{}, false
}
