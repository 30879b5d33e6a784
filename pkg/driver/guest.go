package driver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// trialGuest stands for the guest of any Machine of the class.
func (c *class) trialGuest() guest.Config {
	return guest.Config{Spec: c.spec, UserData: c.userData, Hostname: "trial"}
}

// reviewUserData returns all warnings about the user data. Only the checks of a class need them, and see the Secret's own text.
func (c *class) reviewUserData() []string {
	if c.userDataErr != nil {
		return nil
	}
	return slices.Concat(c.userDataWarnings, c.trialGuest().Review())
}

func checkUserData(config guest.Config, declared map[string]string) (warnings []string, err error) {
	if warnings, err = config.Check(declared); err != nil {
		return nil, fmt.Errorf("secret.%s: %w", api.UserDataKey, err)
	}
	if class := config.Spec.Join; class != nil {
		warnings = append(warnings, join.Warnings(class, config.UserData)...)
	}
	return warnings, nil
}

// checkGuest finds what keeps a clone of the template from becoming a node, as far as
// that can be known beforehand. Its warnings include those that the class has by itself.
func (d *Driver) checkGuest(ctx context.Context, c *class, template *spi.Template) (warnings []string, err error) {
	var cluster join.Cluster
	if c.spec.Join != nil {
		if cluster, err = d.clusterToJoin(ctx, c); err != nil {
			return nil, err
		}
	}
	return c.checkImage(ctx, template, cluster)
}

// checkImage is the part of checkGuest that needs only VCD.
func (c *class) checkImage(ctx context.Context, template *spi.Template, cluster join.Cluster) (warnings []string, err error) {
	config := c.trialGuest()
	if !config.DependsOnTemplate() {
		return nil, nil
	}
	image, err := c.vcd.TemplateGuest(ctx, template)
	if err != nil {
		return nil, err
	}
	if c.spec.Join != nil {
		if err := join.CheckOS(c.spec.Join, image.OS); err != nil {
			return nil, c.cannotJoin(err)
		}
		if config.Installer, err = join.Installer(c.spec.Join, cluster, join.Node{}, ""); err != nil {
			return nil, err
		}
	}
	if warnings, err = checkUserData(config, image.Properties); err != nil {
		return nil, problemf(codes.InvalidArgument, "MachineClass %q does not fit its template: %w", c.object.Name, err)
	}
	return warnings, nil
}

// guestOf returns what the VM's guest must be told.
func (d *Driver) guestOf(ctx context.Context, s *subject, vm *spi.VM, vdcName string) (config guest.Config, err error) {
	config = guest.Config{Spec: s.spec, UserData: s.userData, Hostname: s.machine.Name}
	if d.target != nil && config.NeedsToken() {
		if config.BootstrapToken, err = d.target.MCMToken(ctx, s.machine.Name); err != nil {
			return config, err
		}
	}
	if s.spec.Join != nil {
		config.Installer, err = d.installer(ctx, s, vm, vdcName)
	}
	return config, err
}

// configureGuest writes the channel with the user data last, since that marks the VM as configured.
func (d *Driver) configureGuest(ctx context.Context, s *subject, vm *held) (*spi.VM, error) {
	at, err := s.presumedSite(ctx)
	if err != nil {
		return nil, err
	}
	subnets, err := s.subnets(ctx, at.VDCID, vm.NICs)
	if err != nil {
		return nil, err
	}
	config, err := d.guestOf(ctx, s, vm.VM, at.VDC)
	if err != nil {
		return nil, err
	}
	settings, err := config.Render(vm.VM, subnets)
	if err != nil {
		s.vcd.ForgetLookups() // the network may have gained a subnet
		return nil, err
	}

	mmio := s.mmioKeys(vm.VM)
	maps.Copy(settings.ExtraConfig, mmio)
	next, err := s.vcd.SetExtraConfig(ctx, vm.VM, settings.ExtraConfig)
	if settings.Properties == nil {
		return next, err
	}
	// OVF properties are the way of those who lack the right to ExtraConfig.
	if refused := errors.Is(err, spi.ErrRejected) || errors.Is(err, spi.ErrForbidden); refused && len(s.spec.ExtraConfig) == 0 {
		d.cluster.Eventf(s.machine, corev1.EventTypeWarning, "DiskUUIDNotSet", "The CSI driver can use this node only if its template sets disk.enableUUID, since we could not: %v", err)
		if len(mmio) > 0 {
			d.cluster.Eventf(s.machine, corev1.EventTypeWarning, "MMIONotSet",
				"A large vGPU works in this VM only if its template sets pciPassthru.use64bitMMIO and pciPassthru.64bitMMIOSizeGB, since we could not: %v", err)
		}
		next, err = s.vcd.VM(ctx, vm.ID)
	}
	if err != nil {
		return nil, err
	}
	return s.vcd.SetProperties(ctx, next, settings.Properties)
}

// subnets goes by the VM's own NICs, since the class may have changed since the clone.
func (s *subject) subnets(ctx context.Context, vdcID string, nics []spi.NIC) (map[string][]spi.Subnet, error) {
	// A NIC has only its network's name. The class can tell two of one name apart.
	var b blueprint
	if err := s.lookUp(s.networkLookups(ctx, vdcID, &b)); err != nil && !errors.Is(err, spi.ErrInvalid) {
		return nil, err
	}
	subnets := map[string][]spi.Subnet{}
	for _, nic := range b.nics {
		subnets[nic.Network.Name] = nic.Network.Subnets
	}
	for _, nic := range nics {
		if _, known := subnets[nic.Network]; !known && !nic.DHCP {
			network, err := s.vcd.Network(ctx, vdcID, nic.Network)
			if err != nil {
				return nil, err
			}
			subnets[nic.Network] = network.Subnets
		}
	}
	return subnets, nil
}
