package driver

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver/internal/guest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// configureGuest writes the channel with the user data last, since that marks the VM as configured.
func (d *Driver) configureGuest(ctx context.Context, s *subject, vm *held) (*spi.VM, error) {
	subnets, err := s.subnets(ctx, vm.NICs)
	if err != nil {
		return nil, err
	}
	settings, err := guest.Config{Spec: s.spec, UserData: s.userData, VM: vm.VM, Hostname: s.machine.Name, Subnets: subnets}.Render()
	if err != nil {
		s.vcd.ForgetLookups() // the network may have gained a subnet
		return nil, err
	}

	next, err := s.vcd.SetExtraConfig(ctx, vm.VM, settings.ExtraConfig)
	if settings.Properties == nil {
		return next, err
	}
	// OVF properties are the way of those who lack the right to ExtraConfig.
	if refused := errors.Is(err, spi.ErrRejected) || errors.Is(err, spi.ErrForbidden); refused && len(s.spec.ExtraConfig) == 0 {
		d.cluster.Eventf(s.machine, corev1.EventTypeWarning, "DiskUUIDNotSet", "The CSI driver can use this node only if its template sets disk.enableUUID, since we could not: %v", err)
		next, err = s.vcd.VM(ctx, vm.ID)
	}
	if err != nil {
		return nil, err
	}
	return s.vcd.SetProperties(ctx, next, settings.Properties)
}

// subnets goes by the VM's own NICs, since the class may have changed since the clone.
func (s *subject) subnets(ctx context.Context, nics []spi.NIC) (map[string][]spi.Subnet, error) {
	at, err := s.presumedSite(ctx)
	if err != nil {
		return nil, err
	}
	// A NIC has only its network's name. The class can tell two of one name apart.
	var b blueprint
	if err := s.lookUp(s.networkLookups(ctx, at.VDCID, &b)); err != nil && !errors.Is(err, spi.ErrInvalid) {
		return nil, err
	}
	subnets := map[string][]spi.Subnet{}
	for _, nic := range b.nics {
		subnets[nic.Network.Name] = nic.Network.Subnets
	}
	for _, nic := range nics {
		if _, known := subnets[nic.Network]; !known && !nic.DHCP {
			network, err := s.vcd.Network(ctx, at.VDCID, nic.Network)
			if err != nil {
				return nil, err
			}
			subnets[nic.Network] = network.Subnets
		}
	}
	return subnets, nil
}
