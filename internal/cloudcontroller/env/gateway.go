package env

import (
	"context"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/config"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// FindGateway returns the edge gateway that the configuration names, by itself or by a network.
func FindGateway(ctx context.Context, gateways *edge.Gateways, client *spi.Client, c *config.LoadBalancers) (*edge.Gateway, error) {
	if c.EdgeGateway != "" {
		return gateways.ByName(ctx, rest.ClientOf(client), c.EdgeGateway)
	}
	return gateways.OfNetwork(ctx, rest.ClientOf(client), c.Network)
}

// LoadBalancerSettings returns what the configuration says about all load balancers.
func LoadBalancerSettings(c *config.LoadBalancers) loadbalancer.Settings {
	return loadbalancer.Settings{
		ServiceEngineGroup:     c.ServiceEngineGroup,
		IPSpace:                c.IPSpace,
		AddressRange:           c.AddressRange.Prefix,
		InternalRange:          loadbalancer.Range(c.InternalRange),
		AlwaysDNAT:             c.AlwaysDNAT,
		ReplaceFirewallList:    c.ReplaceFirewallRules,
		ReplaceFirewallListKey: "loadBalancers.replaceFirewallRules",
	}
}
