package services

import (
	"context"
	"fmt"
	"sync"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/env"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

// opener gives each piece of work a Manager with the credentials and the identity of that moment. They all share their locks and memory.
type opener struct {
	env *env.Env

	mu   sync.Mutex
	last *loadbalancer.Manager
}

func (o *opener) open(ctx context.Context) (*loadbalancer.Manager, error) {
	manager, _, err := o.openWithGateway(ctx)
	return manager, err
}

func (o *opener) openWithGateway(ctx context.Context) (*loadbalancer.Manager, *edge.Gateway, error) {
	session, err := o.env.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	c := o.env.Config.LoadBalancers
	gateway, err := env.FindGateway(ctx, o.env.Gateways, session.VCD, c)
	if err != nil {
		return nil, nil, fmt.Errorf("find the edge gateway that loadBalancers names in the cloud controller's configuration: %w", err)
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last == nil {
		o.last = loadbalancer.New(gateway, session.Owner, env.LoadBalancerSettings(c))
	} else {
		o.last = o.last.With(gateway, session.Owner, env.LoadBalancerSettings(c))
	}
	return o.last, gateway, nil
}
