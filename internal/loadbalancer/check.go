package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

const maxPort = 65535

// validate refuses what no VCD can give.
func validate(spec Spec) error {
	switch {
	case len(spec.Ports) == 0:
		return problemf(ReasonInvalid, "a load balancer needs a port")
	case spec.Address.IsValid() && !spec.Address.Is4():
		return problemf(ReasonInvalid, "the address %s is asked for, but load balancers have only IPv4 addresses", spec.Address)
	case spec.restricted() && len(spec.sources()) == 0:
		return problemf(ReasonNotExposed, "none of the source ranges %v is one of IPv4, so they let nobody reach an IPv4 address; add a range of IPv4", spec.SourceRanges)
	}
	for i, port := range spec.Ports {
		if slices.ContainsFunc(spec.Ports[:i], func(p Port) bool { return p.String() == port.String() }) {
			return problemf(ReasonInvalid, "port %s is listed twice", port)
		}
		if flaw := flawOf(port); flaw != "" {
			return problemf(ReasonInvalid, "port %s: %s", port, flaw)
		}
	}
	return validateMembers(spec.Members.Addresses)
}

func flawOf(port Port) string {
	profile := cmp.Or(port.Profile, ProfileL4)
	switch {
	case port.Protocol != TCP && port.Protocol != UDP:
		return "VCD balances only TCP and UDP"
	case port.Port < 1 || port.Port > maxPort:
		return fmt.Sprintf("its number must be from 1 to %d", maxPort)
	case port.MemberPort < 1 || port.MemberPort > maxPort:
		return fmt.Sprintf("the members' port is %d, but must be from 1 to %d", port.MemberPort, maxPort)
	case !slices.Contains([]Profile{ProfileL4, ProfileL4TLS, ProfileHTTP, ProfileHTTPS}, profile):
		return fmt.Sprintf("VCD has no application profile %q", profile)
	case port.Protocol == UDP && profile != ProfileL4:
		return fmt.Sprintf("the profile %s is only for TCP", profile)
	case port.endsTLS() && port.Certificate == "":
		return "to end TLS, it needs the alias of a certificate in the org's library"
	}
	return ""
}

func validateMembers(addresses []netip.Addr) error {
	if i := slices.IndexFunc(addresses, func(a netip.Addr) bool { return !a.Is4() }); i >= 0 {
		return problemf(ReasonInvalid, "the member %s has no IPv4 address, and only those are supported", addresses[i])
	}
	return nil
}

// checkEnabled returns the gateway's feature set.
func (r *run) checkEnabled(ctx context.Context) (features string, _ error) {
	state, err := r.gateway.LoadBalancer(ctx, r.maxAge)
	if err != nil {
		return "", needs(rightViewLoadBalancer, err)
	}
	if !state.Enabled {
		return "", problemf(ReasonUnsupported,
			"edge gateway %q has no load balancer; ask VCD's provider to enable the NSX Advanced Load Balancer on it, and to assign a service engine group", r.gateway.Name)
	}
	return state.FeatureSet, nil
}

func (r *run) findCertificates(ctx context.Context, p *plan) error {
	for _, port := range p.ports {
		if !port.endsTLS() {
			continue
		}
		certificate, err := r.gateway.Certificate(ctx, port.Certificate, r.maxAge)
		if errors.Is(err, rest.ErrInvalid) {
			return problemf(ReasonUnknownCertificate, "port %s: %w; add the certificate to the library, or name another", port.Port, err)
		} else if err != nil {
			return needs(rightCertificates, err)
		}
		port.certificate = &certificate
	}
	return nil
}

// findEngineGroup finds room for the virtual services that are missing. They all go into one
// group, if possible that of the others, since VCD may not let different groups share an address.
func (r *run) findEngineGroup(ctx context.Context, p *plan) error {
	missing, present := 0, ""
	for _, port := range p.ports {
		if port.has.service == nil {
			missing++
		} else {
			present = port.has.service.EngineGroup.ID
		}
	}
	if missing == 0 {
		return nil
	}
	groups, err := r.engineGroups(ctx)
	if err != nil {
		return err
	}

	var full []string
	for _, group := range groups {
		for _, surplus := range p.surplus {
			if surplus.service != nil && surplus.service.EngineGroup.ID == group.Ref.ID {
				group.Deployed--
			}
		}
		if !group.HasRoom(missing) {
			full = append(full, fmt.Sprintf("%q has %d of at most %d", group.Ref.Name, group.Deployed, *group.Max))
		} else if p.engineGroup.ID == "" || group.Ref.ID == present {
			p.engineGroup = group.Ref
		}
	}
	if p.engineGroup.ID == "" {
		return problemf(ReasonEngineGroupFull, "each port takes a virtual service, and no service engine group has room for %d more: %s; delete a load balancer, or ask VCD's provider for more",
			missing, strings.Join(full, ", "))
	}
	return nil
}

// engineGroups returns those that new virtual services may use.
func (r *run) engineGroups(ctx context.Context) ([]edge.EngineGroup, error) {
	groups, err := r.gateway.EngineGroups(ctx, r.maxAge)
	if err != nil {
		return nil, needs(rightViewLoadBalancer, err)
	}
	if len(groups) == 0 {
		return nil, problemf(ReasonUnsupported, "edge gateway %q has no service engine group; ask VCD's provider to assign one", r.gateway.Name)
	}
	name := cmp.Or(r.spec.ServiceEngineGroup, r.settings.ServiceEngineGroup)
	if name == "" {
		return groups, nil
	}
	var choices []lookup.Reference
	for _, group := range groups {
		choices = append(choices, lookup.Reference{Name: group.Ref.Name, HREF: group.Ref.ID})
	}
	picked, err := lookup.Pick("service engine group", name, choices)
	if err != nil {
		return nil, problemf(ReasonUnsupported, "on edge gateway %q: %w", r.gateway.Name, err)
	}
	return []edge.EngineGroup{groups[slices.Index(choices, picked)]}, nil
}

// explain says what it means that a change has failed. VCD tells nobody beforehand whether
// virtual services may share an address, or what its feature set lacks, so a refusal is the only way to learn it.
func (r *run) explain(err error, p *plan, c change, features string) error {
	if c.kind == kindRule || c.kind == kindProfile {
		return needs(rightNAT, err)
	}
	// A task can fail by chance, so its first failure shows nothing.
	byChance := rest.IsTaskFailure(err) && r.maxAge != readcache.Fresh
	if c.kind != kindService || c.port == nil || !errors.Is(err, rest.ErrRejected) || errors.Is(err, edge.ErrRealizationFailed) || byChance {
		return needs(rightLoadBalancer, err)
	}

	port := c.port
	shares := port.has.service == nil && slices.ContainsFunc(p.ports, func(other *portPlan) bool { return other.has.listensAt() == port.listenAt })
	mayNeedPremium := features != "PREMIUM" && (port.Protocol == UDP || port.Profile == ProfileL4TLS)
	switch {
	case shares && !p.internal && !r.cannotShare:
		r.cannotShare = true
		return fmt.Errorf("%w: %w", errStartOver, err)
	case shares && p.internal:
		return problemf(ReasonUnsupported, "VCD refuses port %s on the internal address that the other ports have; if it cannot share an address, give each port a load balancer of its own: %w", port.Port, err)
	case mayNeedPremium:
		return problemf(ReasonUnsupported, "VCD refuses port %s; for UDP and for TLS without HTTP, edge gateway %q may need the feature set PREMIUM, so ask VCD's provider for that: %w",
			port.Port, r.gateway.Name, err)
	}
	return fmt.Errorf("VCD refuses port %s: %w", port.Port, err)
}
