package endpoint

import (
	"context"
	"fmt"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// GatewayOf returns the edge gateway that routes the class's primary network. It returns an spi.ErrInvalid if there is none.
func GatewayOf(ctx context.Context, gateways *edge.Gateways, class *machineclass.Class) (*edge.Gateway, error) {
	nics := class.Spec.NICs()
	name := nics[max(slices.IndexFunc(nics, func(nic api.NIC) bool { return nic.IsPrimary }), 0)].NetworkName
	if name == "" {
		return nil, class.ValidationErr
	}
	vdc, err := class.CurrentVDC(ctx)
	if err != nil {
		return nil, err
	}
	// The name is looked up as for a clone, since another VDC of the org may have a network of the same name.
	network, err := class.VCD.Network(ctx, vdc.ID, name)
	if err != nil {
		return nil, err
	}
	gateway, err := gateways.OfNetwork(ctx, rest.ClientOf(class.VCD), network.ID)
	if err != nil {
		return nil, fmt.Errorf("find the edge gateway of network %q: %w", network.Name, err)
	}
	return gateway, nil
}

// CheckSameGateway returns an error unless the gateway of a class's network is the one that its endpoint is on.
func CheckSameGateway(own *edge.Gateway, id, name string) error {
	if own.ID == id {
		return nil
	}
	return fmt.Errorf("the class's network is behind edge gateway %q, but the endpoint is on %q, and its address cannot move; "+
		"use a network behind that gateway, or give this class's endpoint another name", own.Name, name)
}

// gatewaysFor returns the process's one set of gateways, through which all endpoints of a gateway take turns.
// It is made on first use, since only a client knows when the process ends.
func (m *Manager) gatewaysFor(class *machineclass.Class) *edge.Gateways {
	m.makeGateways.Do(func() { m.gateways = edge.NewGateways(rest.ClientOf(class.VCD).Lifetime()) })
	return m.gateways
}

func (m *Manager) gatewayOf(ctx context.Context, class *machineclass.Class) (*edge.Gateway, error) {
	return GatewayOf(ctx, m.gatewaysFor(class), class)
}

func (m *Manager) gatewayByID(ctx context.Context, class *machineclass.Class, id string) (*edge.Gateway, error) {
	return m.gatewaysFor(class).ByName(ctx, rest.ClientOf(class.VCD), id)
}

// open is Opener.OpenAsOwner with an identity that need not come from the target cluster.
func (m *Manager) open(object *v1alpha1.MachineClass, secret *corev1.Secret, self identity.Identity) (*machineclass.Class, error) {
	class, err := m.Opener.Open(object, secret)
	if err != nil {
		return nil, err
	}
	class.Self = self
	return class, nil
}
