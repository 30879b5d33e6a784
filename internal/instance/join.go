package instance

import (
	"context"
	"errors"
	"maps"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// installer returns what joins the VM by kubeadm. It issues the Machine's bootstrap token, which lasts until the Machine times out.
func (s *Scope) installer(ctx context.Context, vm *spi.VM, vdcName string) (*guest.Installer, error) {
	joined, err := s.Class.ClusterToJoin(ctx, s.manager.Target)
	if err != nil {
		return nil, err
	}
	token, err := s.manager.Target.Token(ctx, s.Machine, s.manager.JoinDeadline(s.Machine))
	if errors.As(err, &join.Unfit{}) {
		return nil, problem.New(codes.AlreadyExists, "%w", err)
	} else if err != nil {
		return nil, err
	}

	template := s.Machine.Spec.NodeTemplateSpec
	node := join.Node{
		Name:       s.Machine.Name,
		ProviderID: s.ProviderID(&VM{VM: vm}),
		Labels:     s.topologyLabels(vdcName),
		Taints:     template.Spec.Taints,
	}
	maps.Copy(node.Labels, template.Labels)
	// Under DHCP, VCD may still show an address from an earlier start of the VM.
	if len(vm.NICs) > 0 && !vm.NICs[0].DHCP {
		node.Address = vm.NICs[0].Address
	}
	return join.Installer(s.Class.Spec.Join, joined, node, token)
}
