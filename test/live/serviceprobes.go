package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// listener says where a virtual service of the probes would take traffic.
type listener struct {
	address netip.Addr
	port    int
	udp     bool
	// group counts among the service engine groups that have room.
	group int
}

// addServices makes a pool and a virtual service for each listener, and returns the last. Only that one can end in a refusal:
// a failure before it is no answer to the question that it asks.
func (p *gatewayProbes) addServices(ctx context.Context, listeners ...listener) (made edge.VirtualService, err error) {
	groups, err := p.needLoadBalancing(ctx, len(listeners))
	if err != nil {
		return made, err
	}
	if slices.ContainsFunc(listeners, func(l listener) bool { return l.group >= len(groups) }) {
		return made, skip("the gateway has only one service engine group with room")
	}
	for i, l := range listeners {
		suffix := fmt.Sprint("service-", i)
		pool, err := p.addPool(ctx, suffix)
		if err != nil {
			return made, noAnswer(err)
		}
		port := edge.ServicePort{Start: l.port}
		if l.udp {
			port.Profile.Type = "UDP_FAST_PATH"
		}
		made, err = p.gateway.CreateVirtualService(ctx, edge.VirtualService{
			Meta: p.meta(suffix), Address: l.address.String(), Ports: []edge.ServicePort{port},
			Pool: pool, EngineGroup: groups[l.group].Ref, Profile: edge.Profile{Type: "L4", SystemDefined: true},
		})
		if err == nil {
			err = p.gateway.AwaitVirtualService(ctx, made.ID)
		}
		if err != nil && i < len(listeners)-1 {
			return made, noAnswer(err)
		} else if err != nil {
			return made, err
		}
	}
	return made, nil
}

// noAnswer keeps the refusal of a preparation from being taken for the answer.
func noAnswer(err error) error {
	if isRefusal(err) {
		return fmt.Errorf("VCD has refused a preparation: %s", err.Error())
	}
	return err
}

func (p *gatewayProbes) askToServe(ctx context.Context, q question, listeners ...listener) error {
	_, err := p.addServices(ctx, listeners...)
	return p.answerAccepted(q, err, "the virtual service was realized")
}

// needYes skips a question whose refusal would have another cause.
func (p *gatewayProbes) needYes(earlier question) error {
	if p.report.answers[earlier].verdict != yes {
		return skip("it needs a yes to %q", earlier.text)
	}
	return nil
}

func (p *gatewayProbes) disturbService(ctx context.Context) error {
	service, err := p.addServices(ctx, listener{address: p.loose, port: 80})
	if err != nil {
		return err
	}
	p.madeService = true
	p.leaveOpen(p.moveService(ctx, service.ID), addressChanges)
	_, err = p.changeInTurn(ctx, rest.Request{Method: http.MethodDelete, Path: poolsPath + "/" + service.Pool.ID})
	if err != nil && !isRefusal(err) {
		return err
	}
	p.answerByTask(inUseByTask, err)
	return nil
}

func (p *gatewayProbes) moveService(ctx context.Context, id string) error {
	// Without an ordinary update, a refusal would say nothing about the address.
	if err := p.gateway.UpdateVirtualService(ctx, id, func(s *edge.VirtualService) { s.Description += ", and changed" }); err != nil {
		return noAnswer(err)
	}
	err := p.gateway.UpdateVirtualService(ctx, id, func(s *edge.VirtualService) { s.Address = p.loose.Next().String() })
	return p.answerAccepted(addressChanges, err, "the update passed")
}

func (p *gatewayProbes) serveUDP(ctx context.Context) error {
	if state, err := p.gateway.LoadBalancer(ctx, readcache.Retention); err == nil && state.FeatureSet == "PREMIUM" {
		return skip("the gateway has the feature set PREMIUM")
	}
	if err := p.needPlainService(); err != nil {
		return err
	}
	return p.askToServe(ctx, standardTakesUDP, listener{address: p.loose, port: 53, udp: true})
}

func (p *gatewayProbes) shareAddress(ctx context.Context) error {
	return p.askToServe(ctx, sharedAddress, listener{address: p.loose, port: 80}, listener{address: p.loose, port: 81})
}

func (p *gatewayProbes) sharePort(ctx context.Context) error {
	if p.report.answers[standardTakesUDP].verdict == no {
		return skip("the gateway takes no UDP")
	} else if err := p.needYes(sharedAddress); err != nil {
		return err
	}
	return p.askToServe(ctx, sharedPort, listener{address: p.loose, port: 53, udp: true}, listener{address: p.loose, port: 53})
}

func (p *gatewayProbes) shareAcrossGroups(ctx context.Context) error {
	if err := p.needYes(sharedAddress); err != nil {
		return err
	}
	// The second group goes first, since it has not yet shown that it takes any virtual service.
	return p.askToServe(ctx, sharedByGroups, listener{address: p.loose, port: 80, group: 1}, listener{address: p.loose, port: 81})
}

func (p *gatewayProbes) serveOnEgress(ctx context.Context) error {
	return p.serveAt(ctx, serviceOnEgress, p.egress)
}

func (p *gatewayProbes) serveInNetwork(ctx context.Context) error {
	return p.serveAt(ctx, serviceInNetwork, p.inside)
}

func (p *gatewayProbes) serveAt(ctx context.Context, q question, address netip.Addr) error {
	if err := cmp.Or(p.needNetwork(), p.needPlainService()); err != nil {
		return err
	}
	return p.askToServe(ctx, q, listener{address: address, port: 80})
}

// needPlainService makes sure that a refusal is due to what is asked about, and not to something that all our virtual services have.
func (p *gatewayProbes) needPlainService() error {
	if !p.madeService {
		return skip("not even an ordinary virtual service was made: %s", p.report.answers[addressChanges].evidence)
	}
	return nil
}
