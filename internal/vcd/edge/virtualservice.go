package edge

import (
	"context"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/collection"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// VirtualService takes traffic at an address and passes it to a pool.
type VirtualService struct {
	Meta
	Status Status `json:"status,omitempty"`
	// Health is UP, DOWN, DISABLED, UNAVAILABLE, PENDING or UNKNOWN. VCD sets it, apart from Status.
	Health        string `json:"healthStatus,omitempty"`
	HealthMessage string `json:"healthMessage,omitempty"`

	Gateway Ref  `json:"gatewayRef"`
	Enabled bool `json:"enabled"`
	// Address is an external address of the gateway, or an internal one.
	Address     string        `json:"virtualIpAddress,omitempty"`
	Ports       []ServicePort `json:"servicePorts"`
	Pool        Ref           `json:"loadBalancerPoolRef"`
	EngineGroup Ref           `json:"serviceEngineGroupRef"`
	// Profile has the type L4, L4_TLS, HTTP or HTTPS. A list shows only the type.
	Profile Profile `json:"applicationProfile"`
	// Certificate is needed by the profiles L4_TLS and HTTPS.
	Certificate *Ref `json:"certificateRef,omitempty"`
}

// ServicePort is a port, or a range of ports, of a virtual service.
type ServicePort struct {
	Start int `json:"portStart"`
	// End may be zero for a single port.
	End int  `json:"portEnd,omitempty"`
	SSL bool `json:"sslEnabled"`
	// Profile has the type TCP_PROXY, which is the default, TCP_FAST_PATH or UDP_FAST_PATH.
	Profile Profile `json:"tcpUdpProfile,omitzero"`
}

// Profile says how the load balancer handles traffic. Only its Type must be given.
type Profile struct {
	Type          string `json:"type"`
	Name          string `json:"name,omitempty"`
	SystemDefined bool   `json:"systemDefined,omitempty"`
}

type virtualServiceSummary struct {
	VirtualService
	ProfileType string `json:"applicationProfileType"`
}

func (g *Gateway) virtualServices() collection.Collection[VirtualService, VirtualService] {
	s := g.state
	return collection.Collection[VirtualService, VirtualService]{
		Session: g.session, Kind: "virtual service", Path: root + "/loadBalancer/virtualServices", List: g.VirtualServices, Unseen: &s.virtualServices.unseen,
		Forget: func() {
			s.virtualServices.forget()
			s.pools.list.Forget()
			s.engineGroups.Forget()
			s.usedAddresses.Forget()
		},
	}
}

// VirtualServices lists the gateway's virtual services.
func (g *Gateway) VirtualServices(ctx context.Context, maxAge time.Duration) ([]VirtualService, error) {
	all, err := g.state.virtualServices.list.Get(ctx, g.session, "", maxAge, func(ctx context.Context) ([]VirtualService, error) {
		summaries, err := rest.Values[virtualServiceSummary](ctx, g.session.Client, rest.Get(g.path("/loadBalancer/virtualServiceSummaries")))
		var all []VirtualService
		for _, summary := range summaries {
			summary.Profile.Type = summary.ProfileType
			all = append(all, summary.VirtualService)
		}
		return slices.Clip(all), err
	})
	return all, rest.Wrap(err, "list the virtual services of edge gateway %q", g.Name)
}

// VirtualService reads one virtual service.
func (g *Gateway) VirtualService(ctx context.Context, id string, maxAge time.Duration) (VirtualService, error) {
	return sharedObject(ctx, g.virtualServices(), &g.state.virtualServices.objects, id, maxAge)
}

// CreateVirtualService makes a virtual service on this gateway.
func (g *Gateway) CreateVirtualService(ctx context.Context, service VirtualService) (VirtualService, error) {
	service.Gateway = g.Ref()
	return g.virtualServices().Create(ctx, service.Identity(), service)
}

// UpdateVirtualService changes a virtual service.
func (g *Gateway) UpdateVirtualService(ctx context.Context, id string, edit func(*VirtualService)) error {
	return g.virtualServices().Update(ctx, id, infallible(edit))
}

// DeleteVirtualService deletes a virtual service.
func (g *Gateway) DeleteVirtualService(ctx context.Context, id string) error {
	return g.virtualServices().Delete(ctx, id)
}

// AwaitVirtualService waits until a virtual service is realized. Its Health may be PENDING even then.
func (g *Gateway) AwaitVirtualService(ctx context.Context, id string) error {
	return awaitObject(ctx, g.virtualServices(), id, func(v VirtualService) Status { return v.Status })
}
