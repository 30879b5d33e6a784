package driver

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/label"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// clusterToJoin is for a class that has the key join.
func (d *Driver) clusterToJoin(ctx context.Context, c *class) (join.Cluster, error) {
	if d.target == nil {
		return join.Cluster{}, c.cannotJoin(errors.New("the controller runs without a target cluster; give it --target-kubeconfig, or remove join"))
	}
	cluster, err := d.target.Cluster(ctx, c.spec.Join)
	if errors.As(err, &join.Unfit{}) {
		err = c.cannotJoin(err)
	}
	return cluster, err
}

func (c *class) cannotJoin(why error) error {
	return problemf(codes.InvalidArgument, "MachineClass %q cannot join nodes: providerSpec.join: %w", c.object.Name, why)
}

// installer issues the Machine's bootstrap token, which lasts until the Machine times out.
func (d *Driver) installer(ctx context.Context, s *subject, vm *spi.VM, vdcName string) (*guest.Installer, error) {
	cluster, err := d.clusterToJoin(ctx, s.class)
	if err != nil {
		return nil, err
	}
	token, err := d.target.Token(ctx, s.machine, d.JoinDeadline(s.machine))
	if errors.As(err, &join.Unfit{}) {
		return nil, problem{codes.AlreadyExists, err}
	} else if err != nil {
		return nil, err
	}

	template := s.machine.Spec.NodeTemplateSpec
	node := join.Node{
		Name:       s.machine.Name,
		ProviderID: cmp.Or(s.machine.Spec.ProviderID, api.ProviderID(vm.ID)),
		Labels:     s.topologyLabels(vdcName),
		Taints:     template.Spec.Taints,
	}
	maps.Copy(node.Labels, template.Labels)
	// Under DHCP, VCD may still show an address from an earlier start of the VM.
	if len(vm.NICs) > 0 && !vm.NICs[0].DHCP {
		node.Address = vm.NICs[0].Address
	}
	return join.Installer(s.spec.Join, cluster, node, token)
}

// topologyLabels agree with the class's nodeTemplate, from which the autoscaler predicts them. Where the
// class names none, the zone is the VDC and the region is the org.
func (c *class) topologyLabels(vdcName string) map[string]string {
	zone, region := cmp.Or(c.spec.Zone, vdcName), c.secret.Org
	if template := c.object.NodeTemplate; template != nil {
		if template.Zone != "" && template.Zone != label.Unknown {
			zone = template.Zone
		}
		if template.Region != "" && template.Region != label.Unknown {
			region = template.Region
		}
	}
	return map[string]string{corev1.LabelTopologyZone: label.Value(zone), corev1.LabelTopologyRegion: label.Value(region)}
}
