package endpoint

import (
	"context"
	"net/netip"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
)

// Found is an endpoint that VCD shows with the cluster's mark. It may be half made.
type Found struct {
	Name    string
	Address netip.Addr
}

// Find returns the cluster's endpoints on the gateway of the class's network, whichever classes they were made for.
func (m *Manager) Find(ctx context.Context, class *v1alpha1.MachineClass, secret *corev1.Secret) (found []Found, _ error) {
	balancer, err := m.balancerOf(ctx, class, secret)
	if err != nil {
		return nil, err
	}
	all, err := balancer.List(ctx)
	for _, each := range all {
		if each.Purpose.Use == owner.UseEndpoint {
			found = append(found, Found{Name: each.Purpose.Key, Address: each.Address})
		}
	}
	return found, err
}

// DeleteOrphan removes an endpoint that Find has returned for the class. The caller must have proved that no class wants it.
func (m *Manager) DeleteOrphan(ctx context.Context, class *v1alpha1.MachineClass, secret *corev1.Secret, name string) error {
	balancer, err := m.balancerOf(ctx, class, secret)
	if err != nil {
		return err
	}
	return balancer.Delete(ctx, loadbalancer.Spec{Purpose: purposeOf(name)})
}

func (m *Manager) balancerOf(ctx context.Context, object *v1alpha1.MachineClass, secret *corev1.Secret) (*loadbalancer.Manager, error) {
	class, err := m.Opener.OpenAsOwner(ctx, object, secret)
	if err != nil {
		return nil, err
	}
	gateway, err := m.gatewayOf(ctx, class)
	if err != nil {
		return nil, err
	}
	return loadbalancer.New(gateway, class.Owner(), loadbalancer.Settings{}), nil
}
