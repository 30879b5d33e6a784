// Package traffic says where a packet goes. It works on a copy of the gateways' state, which is also what tests inspect.
package traffic

import "net/netip"

// These are VCD's words for protocols, for the types of NAT rules and what the firewall sees of them, and for the
// actions and directions of firewall rules.
const (
	TCP, UDP = "TCP", "UDP"

	SNAT, DNAT, NoSNAT, NoDNAT, Reflexive = "SNAT", "DNAT", "NO_SNAT", "NO_DNAT", "REFLEXIVE"
	MatchInternal, MatchExternal, Bypass  = "MATCH_INTERNAL_ADDRESS", "MATCH_EXTERNAL_ADDRESS", "BYPASS"

	Allow, Drop, Reject = "ALLOW", "DROP", "REJECT"
	In, Out, InOut      = "IN", "OUT", "IN_OUT"
)

// External is the network between the gateways and the outside. RFC 5737 keeps it for examples.
var External = netip.MustParsePrefix("203.0.113.0/24")

// Traffic is a copy of all that decides where a packet goes. Later changes do not show in it.
type Traffic struct {
	Networks      []Network
	LoadBalancers []LoadBalancer
	NATRules      []NATRule
	// FirewallRules holds the tenant's rules, in order.
	FirewallRules []FirewallRule
	// These are the switches of the same names.
	FirewallAllowsByDefault, FirewallSkipsVirtualServices, NoHairpin bool
}

// Network is an org VDC network. Gateway is empty if it is isolated.
type Network struct {
	Prefix  netip.Prefix
	Gateway string
}

// LoadBalancer is a virtual service with its pool.
type LoadBalancer struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// Port and Protocol are those of the first of Ports.
	Port     int    `json:"port"`
	Protocol string `json:"protocol"`
	// Members holds the addresses of Pool.Targets.
	Members []string `json:"members"`

	ID, Description, Gateway, EngineGroup, Status string `json:"-"`
	// Profile is L4, L4_TLS, HTTP or HTTPS.
	Profile string `json:"-"`
	// Enabled is also false while load balancing is disabled on the gateway.
	Enabled bool    `json:"-"`
	Ports   []Ports `json:"-"`
	// Certificate is zero unless the virtual service terminates TLS.
	Certificate Certificate `json:"-"`
	Pool        Pool        `json:"-"`
	// Serves says that the virtual service is enabled and has been made, so that it takes traffic.
	Serves bool `json:"-"`
}

// Certificate is an item of the org's certificate library.
type Certificate struct{ Alias, PEM, KeyPEM string }

// Pool is a load balancer pool.
type Pool struct {
	ID, Name, Description, Gateway, Status string
	// Targets holds the enabled members as address:port, in order. It is empty for a pool that is disabled.
	Targets []string
	// IPSet is the name of the IP set from which the members come, if they do.
	IPSet       string
	DefaultPort int
	Algorithm   string
	// Monitors holds the types of the health monitors, and Persistence that of the persistence profile.
	Monitors    []string
	Persistence string
	// GracefulTimeout is in minutes. Zero cuts the connections of a disabled member at once, and -1 never.
	GracefulTimeout int
}

// NATRule is a NAT rule with its port profile.
type NATRule struct {
	ID              string `json:"id"`
	Name            string `json:"name"`
	Description     string `json:"description"`
	Gateway         string `json:"gateway"`
	Type            string `json:"type"`
	Disabled        bool   `json:"disabled"`
	ExternalAddress string `json:"externalAddress"`
	InternalAddress string `json:"internalAddress"`
	// ExternalPort is the outer port or range of a DNAT rule. Empty means any.
	ExternalPort string `json:"externalPort,omitempty"`
	// Profile is the name of the port profile, and Ports is its content.
	Profile string  `json:"portProfile,omitempty"`
	Ports   []Ports `json:"ports,omitempty"`
	// Destination narrows an SNAT rule. Empty means any.
	Destination   string `json:"destination,omitempty"`
	FirewallMatch string `json:"firewallMatch"`
	Priority      int    `json:"priority"`
}

// FirewallRule is a firewall rule with its IP sets and port profiles.
type FirewallRule struct {
	ID, Name, Description, Gateway string
	Action, Direction              string
	Disabled                       bool
	// Sources, Destinations and Ports are nil if the rule takes any. They are empty if it names only empty IP sets.
	Sources, Destinations []string
	Ports                 []Ports
	// Plain says that the rule holds addresses or ports itself, which only the routes under 2.0.0 show.
	Plain bool
	// Narrowed says that the rule is only for IPv6, for a network context profile or for one interface. Trace passes
	// over such a rule.
	Narrowed bool
	// JSON is the whole rule, by which a test can see that nothing in it has changed.
	JSON string
}

// PortProfile is an application port profile of the tenant's.
type PortProfile struct {
	ID, Name, Description string
	Ports                 []Ports
}

// IPSet is a firewall group of addresses, ranges and CIDRs.
type IPSet struct {
	ID, Name, Description, Gateway string
	Addresses                      []string
}

// Listener is a place where a gateway takes traffic.
type Listener struct {
	Address string
	Ports
}

// Listeners returns the addresses and ports of the virtual services that serve, and of the DNAT rules.
func (t Traffic) Listeners() []Listener {
	var listeners []Listener
	listen := func(address string, ports []Ports) {
		for _, p := range ports {
			listeners = append(listeners, Listener{address, p})
		}
	}
	for _, lb := range t.LoadBalancers {
		if lb.Serves {
			listen(lb.Address, lb.Ports)
		}
	}
	for _, rule := range t.NATRules {
		if !rule.Disabled && (rule.Type == DNAT || rule.Type == Reflexive) {
			listen(rule.ExternalAddress, rule.outerPorts())
		}
	}
	return listeners
}
