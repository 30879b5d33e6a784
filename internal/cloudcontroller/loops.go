package cloudcontroller

import (
	"context"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/env"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/nodes"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/recordkeeper"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/services"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
)

// newProvider builds every part of the program. Nothing may ask VCD while it is built, so that the program starts while VCD is down.
func newProvider(e *env.Env, o *Options, serviceController bool) *provider {
	p := &provider{}
	p.addNodes(e)
	var listLoadBalancers func(context.Context) ([]loadbalancer.LoadBalancer, error)
	switch {
	case !serviceController: // Whoever switches it off has left the Services to another program.
	case e.Config.LoadBalancers == nil:
		p.loops = append(p.loops, services.ReportUnserved(e))
	default:
		loadBalancers := services.New(e, o.services)
		p.loadBalancers, p.loops, listLoadBalancers = loadBalancers, append(p.loops, loadBalancers.Run), loadBalancers.List
	}
	p.loops = append(p.loops, recordkeeper.New(e, listLoadBalancers).Run)
	return p
}

func (p *provider) addNodes(e *env.Env) {
	instances := nodes.New(e)
	p.instances, p.loops = instances, append(p.loops, instances.Run)
}
