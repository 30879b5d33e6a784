package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// apply makes one change, and notes in the port's plan what it has made.
func (r *run) apply(ctx context.Context, p *plan, c change) (err error) {
	verb := "Changed"
	switch {
	case c.port == nil:
		verb, err = "Deleted", r.delete(ctx, c)
	case c.object.ID == "":
		verb, err = "Made", r.create(ctx, p, c.port, c.kind)
	default:
		err = r.update(ctx, p, c)
	}
	if err != nil {
		return err
	}
	r.changes++
	log := klog.FromContext(ctx).WithValues("loadBalancer", r.spec.Purpose.Name, "kind", c.kind)
	if c.port != nil {
		log.Info(verb+" a part of a load balancer", "port", c.port.String())
	} else {
		log.Info(verb+" a part of a load balancer", "name", c.object.Name)
	}
	return nil
}

// errMadeEarlier means that a create has found the object which a process before this one asked for just
// before it stopped. The lists did not show it yet, so the plan has other addresses than it has.
var errMadeEarlier = fmt.Errorf("an earlier request has made the object with another address: %w", errStartOver)

func (r *run) create(ctx context.Context, p *plan, port *portPlan, k kind) error {
	switch k {
	case kindPool:
		pool := shaped(port, p.shapePool)
		made, err := r.gateway.CreatePool(ctx, pool)
		if err != nil {
			return err
		}
		pool.Meta, pool.Status = made.Meta, made.Status
		port.has.pool = &pool
	case kindService:
		made, err := r.gateway.CreateVirtualService(ctx, shaped(port, p.shapeService))
		if err != nil {
			return err
		}
		if port.has.service = &made; port.has.listensAt() != port.listenAt {
			return errMadeEarlier
		}
	case kindProfile:
		made, err := r.gateway.CreatePortProfile(ctx, shaped(port, p.shapeProfile))
		if err != nil {
			return err
		}
		port.has.profile = &made
	case kindRule:
		made, err := r.gateway.CreateNATRule(ctx, shaped(port, p.shapeRule))
		if err != nil {
			return err
		}
		if port.has.rule = &made; port.has.address() != p.address || leadsTo(made) != port.listenAt {
			return errMadeEarlier
		}
	}
	return r.awaitNamed(ctx, port, k)
}

func shaped[T object](port *portPlan, shape func(*portPlan, *T)) (made T) {
	shape(port, &made)
	return made
}

func (r *run) update(ctx context.Context, p *plan, c change) (err error) {
	port, id := c.port, c.object.ID
	switch c.kind {
	case kindPool:
		err = r.updatePool(ctx, r.gatewayFor(*port.has.pool, p.members), id, func(pool *edge.Pool) { p.shapePool(port, pool) })
	case kindService:
		err = r.updateService(ctx, p, port)
	case kindProfile:
		err = r.gateway.UpdatePortProfile(ctx, id, func(profile *edge.PortProfile) { p.shapeProfile(port, profile) })
	case kindRule:
		err = r.gateway.UpdateNATRule(ctx, id, func(rule *edge.NATRule) { p.shapeRule(port, rule) })
	}
	if err != nil {
		return err
	}
	r.resent[id] = true
	return r.awaitNamed(ctx, port, c.kind)
}

// updateService replaces a virtual service whose address VCD refuses to change.
func (r *run) updateService(ctx context.Context, p *plan, port *portPlan) error {
	old := *port.has.service
	err := r.gateway.UpdateVirtualService(ctx, old.ID, func(service *edge.VirtualService) { p.shapeService(port, service) })
	if !errors.Is(err, rest.ErrRejected) || port.has.listensAt() == port.listenAt {
		return err
	}
	// If VCD refuses anything but the address, it would refuse the new virtual service too, and the port would be lost.
	err = r.gateway.UpdateVirtualService(ctx, old.ID, func(service *edge.VirtualService) {
		p.shapeService(port, service)
		service.Address, service.Enabled = old.Address, old.Enabled
	})
	if err != nil {
		return err
	}
	if err := r.gateway.DeleteVirtualService(ctx, old.ID); err != nil {
		return err
	}
	port.has.service = nil
	inItsGroup := *p
	inItsGroup.engineGroup = old.EngineGroup
	return r.create(ctx, &inItsGroup, port, kindService)
}

func (r *run) delete(ctx context.Context, c change) error {
	switch c.kind {
	case kindService:
		return r.gateway.DeleteVirtualService(ctx, c.object.ID)
	case kindPool:
		return r.gateway.DeletePool(ctx, c.object.ID)
	case kindRule:
		return r.gateway.DeleteNATRule(ctx, c.object.ID)
	default:
		return r.gateway.DeletePortProfile(ctx, c.object.ID)
	}
}

// awaitNamed waits for a pool or a profile, which the next change may name.
func (r *run) awaitNamed(ctx context.Context, port *portPlan, k kind) error {
	switch k {
	case kindPool:
		return notRealized(r.gateway.AwaitPool(ctx, port.has.pool.ID), k, port)
	case kindProfile:
		return notRealized(r.gateway.AwaitPortProfile(ctx, port.has.profile.ID), k, port)
	default:
		return nil
	}
}

// awaitRealized waits until NSX has put the virtual services and the rules to work. It does not wait for their health, which depends on the members.
func (r *run) awaitRealized(ctx context.Context, p *plan) error {
	services, err := r.gateway.VirtualServices(ctx, listAge)
	if err != nil {
		return needs(rightViewLoadBalancer, err)
	}
	for _, port := range p.ports {
		id := port.has.service.ID
		if slices.ContainsFunc(services, func(s edge.VirtualService) bool { return s.ID == id && s.Status == edge.Realized }) {
			continue
		}
		if r.spec.Waiting != nil {
			r.spec.Waiting(fmt.Sprintf("Waiting for NSX to realize the virtual service of port %s.", port.Port))
		}
		if err := r.gateway.AwaitVirtualService(ctx, id); err != nil {
			return notRealized(err, kindService, port)
		}
	}
	if r.changes == 0 || !slices.ContainsFunc(p.ports, func(port *portPlan) bool { return port.dnat }) {
		return nil
	}
	// The rules have one status together, so a failure may be that of somebody else's rule.
	err = r.gateway.AwaitNATRules(ctx)
	if errors.Is(err, edge.ErrRealizationFailed) {
		p.warnings = append(p.warnings, *problemf(ReasonNotRealized, "NSX has failed to realize a NAT rule of edge gateway %q; if traffic does not arrive, ask VCD's provider to look at NSX", r.gateway.Name))
		return nil
	}
	return needs(rightViewNAT, err)
}

func notRealized(err error, k kind, port *portPlan) error {
	if errors.Is(err, edge.ErrRealizationFailed) {
		return problemf(ReasonNotRealized, "the %s of port %s does not work; ask VCD's provider to look at NSX: %w", k, port.Port, err)
	}
	return err
}
