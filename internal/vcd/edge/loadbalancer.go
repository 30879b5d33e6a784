package edge

import (
	"context"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// LoadBalancer is the state of a gateway's NSX Advanced Load Balancer, which only the provider can change.
type LoadBalancer struct {
	Enabled bool `json:"enabled"`
	// FeatureSet is STANDARD or PREMIUM.
	FeatureSet string `json:"supportedFeatureSet"`
	// EngineNetwork is the network of the service engines, such as 192.168.255.1/25. Pool members see traffic come from there.
	EngineNetwork string `json:"serviceNetworkDefinition"`
}

// LoadBalancer returns the state of the gateway's load balancer.
func (g *Gateway) LoadBalancer(ctx context.Context, maxAge time.Duration) (LoadBalancer, error) {
	settings, err := g.state.loadBalancer.Get(ctx, g.session, "", maxAge, func(ctx context.Context) (LoadBalancer, error) {
		reply, _, err := rest.ReadJSON[struct {
			LoadBalancer
			Enabled *bool `json:"enabled"`
		}](ctx, g.session.Client, rest.Get(g.path("/loadBalancer")))
		if err != nil {
			return LoadBalancer{}, err
		}
		if reply.Enabled == nil {
			return LoadBalancer{}, rest.Errorf(rest.ErrUnavailable, "the reply does not say whether it is enabled; something other than VCD may have answered")
		}
		reply.LoadBalancer.Enabled = *reply.Enabled
		return reply.LoadBalancer, nil
	})
	return settings, rest.Wrap(err, "read the load balancer of edge gateway %q", g.Name)
}

// EngineGroup is a service engine group that the provider has assigned to the gateway. Each virtual service runs in one.
type EngineGroup struct {
	Ref Ref `json:"serviceEngineGroupRef"`
	// Deployed counts the gateway's virtual services in the group.
	Deployed int `json:"numDeployedVirtualServices"`
	// Max is nil for a group that is dedicated to the gateway.
	Max *int `json:"maxVirtualServices"`
}

// HasRoom reports whether the group takes so many more virtual services. Room cannot be booked.
func (e EngineGroup) HasRoom(more int) bool { return e.Max == nil || e.Deployed+more <= *e.Max }

// EngineGroups lists the gateway's service engine groups.
func (g *Gateway) EngineGroups(ctx context.Context, maxAge time.Duration) ([]EngineGroup, error) {
	request := filtered(root+"/loadBalancer/serviceEngineGroups/assignments", "gatewayRef.id=="+g.ID)
	return sharedList(ctx, g, &g.state.engineGroups, maxAge, "service engine groups", request)
}

type certificate struct {
	ID    string `json:"id"`
	Alias string `json:"alias"`
}

func (c certificate) reference() lookup.Reference { return lookup.Reference{Name: c.Alias, HREF: c.ID} }

// Certificate returns the certificate of the org's library that has the alias, or an ErrInvalid that lists the others.
func (g *Gateway) Certificate(ctx context.Context, alias string, maxAge time.Duration) (Ref, error) {
	ref, err := g.state.certificates.Get(ctx, g.session, alias, maxAge, func(ctx context.Context) (Ref, error) {
		found, err := pick[certificate](ctx, g.session.Client, rest.Get(root+"/ssl/certificateLibrary"), "certificate", alias)
		return Ref{ID: found.ID, Name: found.Alias}, err
	})
	return ref, rest.Wrap(err, "look in the org's certificate library")
}
