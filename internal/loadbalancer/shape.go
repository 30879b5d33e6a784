package loadbalancer

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

// The shape methods set the fields that we own, and leave all others as they are. They get a
// shallow copy of an object that other callers share, so they replace its slices and never change them.

const (
	udpFastPath     = "UDP_FAST_PATH"
	matchExternal   = "MATCH_EXTERNAL_ADDRESS"
	clientIP        = "CLIENT_IP"
	gracefulMinutes = 1
	// maxNameStart leaves room for the part and the suffix in a name of 64 characters.
	maxNameStart = 40
)

// shapeMeta names a new object, and marks one whose mark is missing or out of date.
func (p *plan) shapeMeta(part string, meta *edge.Meta, status edge.Status) {
	purpose := p.spec.Purpose
	purpose.Part = part
	if meta.Name == "" {
		start := strings.ReplaceAll(strings.Join(strings.Fields(cmp.Or(purpose.Name, purpose.Key)), "-"), "/", "-")
		suffix := p.owner.SuffixOf(purpose, part)
		meta.Name = fmt.Sprintf("%.*s-%s-%s", maxNameStart, start, part[strings.Index(part, ".")+1:], suffix)
	}

	meta.Description = markOf(p.owner.Mark(purpose), meta.Description, status, p.owner)
}

// markOf returns the description that an object is to have. It keeps one that names the cluster as it is now, along with what a person has added.
func markOf(mark, present string, status edge.Status, o owner.Owner) string {
	name, id := owner.ParseMark(present)
	switch {
	case status == edge.RealizationFailed && present == mark:
		// Only a change makes NSX try again, and this one does no harm.
		return fmt.Sprintf("%.249s resent", mark)
	case status == edge.RealizationFailed || name != o.String() || id != o.Self.ID:
		return mark
	}
	return present
}

func (p *plan) shapePool(port *portPlan, pool *edge.Pool) {
	if _, marked := owner.ParsePurpose(pool.Description); !marked && pool.GracefulTimeout == 0 {
		// VMware's controller sends 0, which cuts the connections of a member that leaves. Once the pool is ours, a person may choose that.
		pool.GracefulTimeout = gracefulMinutes
	}
	if pool.ID == "" {
		pool.Algorithm, pool.PassiveMonitoring = "ROUND_ROBIN", true
	}
	p.shapeMeta(port.has.part, &pool.Meta, pool.Status)
	pool.Enabled, pool.DefaultPort = true, int(port.MemberPort)
	shapeMembers(pool, p.nodeSet, p.members)

	// VCD's monitor for UDP would send its probes on to the pods, so such a member counts as up while it answers a ping.
	monitor := edge.HealthMonitor{Type: "TCP"}
	if port.Protocol == UDP {
		monitor.Type = "PING"
	}
	unfit := port.Protocol == UDP && slices.ContainsFunc(pool.HealthMonitors, func(m edge.HealthMonitor) bool { return m.Type == "TCP" })
	if len(pool.HealthMonitors) == 0 || unfit {
		pool.HealthMonitors = []edge.HealthMonitor{monitor}
	}

	byClient := pool.Persistence != nil && pool.Persistence.Type == clientIP
	if p.spec.Members.ClientAffinity && !byClient {
		pool.Persistence = &edge.Persistence{Type: clientIP}
	} else if !p.spec.Members.ClientAffinity && byClient {
		pool.Persistence = nil
	}
}

// shapeMembers keeps what a person has set for a member that stays, such as its ratio.
func shapeMembers(pool *edge.Pool, nodeSet *edge.Ref, addresses []netip.Addr) {
	if nodeSet != nil {
		shapeRef(&pool.MemberGroup, nodeSet)
		return
	}
	var members []edge.Member
	if pool.MemberGroup == nil {
		members = slices.DeleteFunc(slices.Clone(pool.Members), func(m edge.Member) bool { return !slices.Contains(addresses, addressOf(m.Address)) })
	}
	for _, address := range addresses {
		listed := slices.ContainsFunc(members, func(m edge.Member) bool { return addressOf(m.Address) == address })
		if !listed && len(members) < edge.MaxMembers {
			members = append(members, edge.Member{Address: address.String(), Enabled: true})
		}
	}
	for i := range members {
		members[i].Port = pool.DefaultPort
	}
	if pool.MemberGroup != nil || !slices.Equal(members, pool.Members) {
		pool.MemberGroup, pool.Members = nil, members
	}
}

// shapeRef compares by ID, since VCD fills in the name.
func shapeRef(ref **edge.Ref, wanted *edge.Ref) {
	if *ref == nil || wanted == nil || (*ref).ID != wanted.ID {
		*ref = wanted
	}
}

func (p *plan) shapeService(port *portPlan, service *edge.VirtualService) {
	if service.ID == "" {
		service.EngineGroup = p.engineGroup
	}
	p.shapeMeta(port.has.part, &service.Meta, service.Status)
	service.Enabled, service.Address = true, port.listenAt.String()
	shapeRef(&service.Certificate, port.certificate)
	if port.has.pool == nil {
		service.Pool = edge.Ref{}
	} else if service.Pool.ID != port.has.pool.ID {
		service.Pool = port.has.pool.Ref()
	}
	if profile := string(cmp.Or(port.Profile, ProfileL4)); service.Profile.Type != profile {
		service.Profile = edge.Profile{Type: profile, SystemDefined: true}
		service.Ports = nil // Their profiles may not suit the new one.
	}

	wanted := edge.ServicePort{Start: int(port.Port.Port), SSL: port.endsTLS(), Profile: edge.Profile{Type: "TCP_PROXY", SystemDefined: true}}
	if port.Protocol == UDP {
		wanted.Profile.Type = udpFastPath
	}
	fits := func(have edge.ServicePort) bool {
		return have.Start == wanted.Start && cmp.Or(have.End, have.Start) == wanted.Start && have.SSL == wanted.SSL && protocolOf(have) == port.Protocol
	}
	if len(service.Ports) != 1 || !fits(service.Ports[0]) {
		service.Ports = []edge.ServicePort{wanted}
	}
}

func (p *plan) shapeProfile(port *portPlan, profile *edge.PortProfile) {
	p.shapeMeta(port.has.part, &profile.Meta, profile.Status)
	profile.Ports = []edge.ProtocolPorts{{Protocol: string(port.Protocol), Ports: []string{strconv.Itoa(int(port.Port.Port))}}}
}

func (p *plan) shapeRule(port *portPlan, rule *edge.NATRule) {
	p.shapeMeta(port.has.part, &rule.Meta, "")
	rule.Enabled, rule.Type = true, edge.DNAT
	rule.External, rule.Internal, rule.ExternalPort = p.address.String(), port.listenAt.String(), strconv.Itoa(int(port.Port.Port))
	// A rule without a profile would take all ports of the address.
	profile := &edge.Ref{}
	if port.has.profile != nil {
		*profile = port.has.profile.Ref()
	}
	shapeRef(&rule.PortProfile, profile)
	if p.ownsFirewallRules(port) {
		rule.FirewallMatch = matchExternal
	}
}

// ownsFirewallRules reports whether it is for us to let the port's clients in. VMware's controller left that to a person,
// who may have let in only some. So an inherited port stays as it is, unless we have restricted it, now or before.
func (p *plan) ownsFirewallRules(port *portPlan) bool {
	wasRestricted := port.has.rule != nil && port.has.rule.FirewallMatch == matchExternal
	return !strings.HasPrefix(port.has.part, inheritedPrefix) || p.spec.restricted() || wasRestricted
}
