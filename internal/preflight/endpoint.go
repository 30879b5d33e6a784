package preflight

import (
	"context"
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/endpoint"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/gatewaycheck"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

// checkGateway checks that the gateway can give the class its endpoint. checkOwner must have run, since that guesses the cluster's ID.
func (c *checker) checkGateway(ctx context.Context) {
	spec := c.class.Spec.Endpoint
	if spec == nil || c.class.Spec.NetworkName == "" {
		return
	}
	c.List = append(c.List, gatewaycheck.Run(ctx, gatewaycheck.Needs{
		FindGateway: func(ctx context.Context) (*edge.Gateway, error) {
			gateway, err := endpoint.GatewayOf(ctx, edge.NewGateways(ctx), c.class)
			if err != nil {
				return nil, err
			}
			if entry := c.listedEndpoint(c.cluster.CachedClasses()); entry != nil {
				return gateway, endpoint.CheckSameGateway(gateway, entry.GatewayID, entry.Gateway)
			}
			return gateway, nil
		},
		Owner: c.class.Owner(), Settings: endpoint.SettingsOf(spec), Spec: new(endpoint.SpecOf(spec)), FirewallSetting: endpoint.FirewallSetting,
	})...)
}

// listedEndpoint returns what the classes' ledgers say of this class's endpoint, or nil if it has not been made.
func (c *checker) listedEndpoint(classes []*v1alpha1.MachineClass) *record.Endpoint {
	for _, class := range classes {
		if entry := record.EndpointOf(class, c.class.Spec.Endpoint.Name); entry != nil {
			return entry
		}
	}
	return nil
}

// checkEndpoint shows the endpoint's address, and finds another class that asks for it differently.
func (c *checker) checkEndpoint(classes []*v1alpha1.MachineClass) {
	const check = "endpoint"
	spec := c.class.Spec.Endpoint
	if spec == nil {
		return
	}
	state := fmt.Sprintf("%q gets its address once the class is applied", spec.Name)
	if entry := c.listedEndpoint(classes); entry != nil && entry.Address.IsValid() {
		state = fmt.Sprintf("%q has the address %s", spec.Name, entry.Address)
	}
	if conflict := endpoint.Conflict(spec.Name, classes); conflict != "" {
		c.Fail(check, fmt.Sprintf("%s, but %s, so the controller will not make or change it", state, conflict),
			"give all its classes the same key endpoint, or delete the old class after the roll")
		return
	}
	c.Pass(check, "%s", state)
}
