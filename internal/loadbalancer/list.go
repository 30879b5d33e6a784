package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/externalip"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/firewall"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

// List returns the cluster's load balancers, of Services and of endpoints. One counts as soon as any part of it exists. It changes nothing.
func (m *Manager) List(ctx context.Context) ([]LoadBalancer, error) {
	l, err := m.list(ctx, listAge)
	if err != nil {
		return nil, err
	}
	addresses, err := m.addresses.List(ctx, listAge)
	if err != nil {
		return nil, needs(rightAddresses, err)
	}
	var rules []firewall.Object
	err = insist(func() (err error) {
		rules, err = firewall.New(m.gateway, m.owner, firewall.Options{MaxAge: listAge}).List(ctx)
		return err
	})
	if err != nil && !errors.Is(err, firewall.ErrUnreadable) {
		return nil, err
	}
	return m.summarize(l, addresses, rules), nil
}

func (m *Manager) summarize(l listing, addresses []externalip.Address, rules []firewall.Object) []LoadBalancer {
	found := map[subject]*LoadBalancer{}
	of := func(purpose owner.Purpose) *LoadBalancer {
		if purpose.Part = ""; found[subjectOf(purpose)] == nil {
			found[subjectOf(purpose)] = &LoadBalancer{Purpose: purpose}
		}
		return found[subjectOf(purpose)]
	}
	add := func(k kind, object edge.Meta) *LoadBalancer {
		purpose, ours := m.owner.PurposeOf(object.Description)
		if !ours || firewall.IsPart(purpose) {
			return &LoadBalancer{}
		}
		lb := of(purpose)
		lb.Objects = append(lb.Objects, Object{Kind: string(k), Name: object.Name, ID: object.ID})
		return lb
	}

	for _, service := range l.services {
		lb := add(kindService, service.Meta)
		lb.Address, lb.Ports = addressOf(service.Address), append(lb.Ports, l.statusOf(service))
	}
	for _, pool := range l.pools {
		add(kindPool, pool.Meta)
	}
	for _, rule := range l.rules {
		add(kindRule, rule.Meta).Address = addressOf(rule.External)
	}
	for _, profile := range l.profiles {
		add(kindProfile, profile.Meta)
	}
	for _, o := range rules {
		lb := of(o.Purpose)
		lb.Objects = append(lb.Objects, Object{Kind: string(o.Kind), Name: o.Name, ID: o.ID})
	}
	for _, address := range addresses {
		lb := of(address.Purpose)
		lb.Address = cmp.Or(lb.Address, address.IP)
		if address.AllocationID != "" {
			lb.Objects = append(lb.Objects, Object{Kind: "allocation", Name: address.IP.String(), ID: address.AllocationID})
		}
	}

	var all []LoadBalancer
	for _, lb := range found {
		if isLoadBalancer(lb.Purpose) {
			slices.SortFunc(lb.Ports, comparePorts)
			all = append(all, *lb)
		}
	}
	slices.SortFunc(all, func(a, b LoadBalancer) int {
		return cmp.Or(cmp.Compare(a.Purpose.Use, b.Purpose.Use), cmp.Compare(a.Purpose.Name, b.Purpose.Name), cmp.Compare(a.Purpose.Key, b.Purpose.Key))
	})
	return all
}

func comparePorts(a, b PortStatus) int {
	return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Protocol, b.Protocol))
}

func (l listing) statusOf(service edge.VirtualService) PortStatus {
	port := portObjects{service: &service}.port()
	status := PortStatus{Protocol: Protocol(port.Protocol), Port: int32(port.Number & maxPort), Health: service.Health}
	for _, pool := range l.pools {
		if pool.ID == service.Pool.ID {
			status.Members, status.MembersUp = pool.MemberCount, pool.UpMemberCount
		}
	}
	return status
}

// describe returns the load balancer as List does. It has no Objects if none is marked.
func (r *run) describe(ctx context.Context) (*LoadBalancer, error) {
	all, err := r.List(ctx)
	if i := slices.IndexFunc(all, func(lb LoadBalancer) bool { return lb.Purpose.Same(r.spec.Purpose) }); i >= 0 {
		return &all[i], nil
	}
	return &LoadBalancer{Purpose: r.spec.Purpose}, err
}

// Get returns a load balancer, or nil if Delete would find nothing to do. It reads the same fields of the Spec, and changes nothing.
func (m *Manager) Get(ctx context.Context, spec Spec) (*LoadBalancer, error) {
	r := &run{Manager: m, spec: spec, maxAge: listAge}
	lb, err := r.describe(ctx)
	if err != nil {
		return nil, err
	}
	seen, err := r.observe(ctx)
	if err != nil {
		return nil, err
	}
	for _, c := range deletions(seen.ports) {
		if o := (Object{Kind: string(c.kind), Name: c.object.Name, ID: c.object.ID}); !slices.Contains(lb.Objects, o) {
			lb.Objects = append(lb.Objects, o)
		}
	}
	for _, o := range seen.ports {
		lb.Address = cmp.Or(lb.Address, o.address())
		if o.service != nil && !r.isOurs(o.service.Meta) {
			lb.Ports = append(lb.Ports, seen.statusOf(*o.service))
		}
	}
	slices.SortFunc(lb.Ports, comparePorts)
	lb.Address = cmp.Or(append([]netip.Addr{lb.Address}, seen.external...)...)

	noted := spec.Note != nil && spec.Note.Load() != ""
	if len(lb.Objects) == 0 && !seen.inheritsAllocation && !noted {
		return nil, nil
	}
	return lb, nil
}
