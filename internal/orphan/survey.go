package orphan

import (
	"context"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clash"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/inventory"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Role is what a VM is to its cluster.
type Role string

// These are the roles. The driver's constants of the same names say what each means.
const (
	RoleWorker     Role = "worker"
	RoleOrphan     Role = "orphan"
	RoleStandby    Role = "standby"
	RoleLookalike  Role = "lookalike"
	RoleHandedOver Role = "handed-over"
)

// SurveyedVM is a VM of the cluster, as a listing shows it.
type SurveyedVM struct {
	spi.ListedVM
	Role  Role
	State instance.State
	// Machine is the name of the Machine that has the VM or, for an orphan, that it was made for.
	Machine string
}

// Survey returns the cluster's VMs in the class's VDCs, judged as a sweep would judge them. It changes nothing.
func (s *Sweeper) Survey(ctx context.Context, class *machineclass.Class) (vms []SurveyedVM, _ error) {
	listed, err := s.listAll(ctx, class)
	if err != nil {
		return nil, err
	}
	clash.PresumeIdentity(s.Cluster, class, listed)
	knowsAnID := slices.ContainsFunc(class.Self.Former, func(id string) bool { return id != "" })
	if !s.Cluster.HasIdentity() && !knowsAnID {
		// With no ID to go by, as when only files are given, every VM of this name is shown as the cluster's.
		for _, vm := range listed {
			class.Self.Former = append(class.Self.Former, vm.Metadata[owner.KeyIdentity])
		}
	}
	swept, err := s.listOwn(ctx, class)
	if err != nil {
		return nil, err
	}

	us, machines, standbys := class.Owner(), inventory.MachineNames(s.Cluster.CachedMachines(), listed), s.Cluster.Standbys()
	for _, vm := range listed {
		found := SurveyedVM{ListedVM: vm, State: instance.StateOf(vm.Power)}
		switch {
		case machines[vm.ID] != "":
			found.Role, found.Machine = RoleWorker, machines[vm.ID]
		case us.IsStandby(vm.ID, vm.Metadata) || record.HasStandby(standbys, vm.Name):
			found.Role = RoleStandby
		case swept[api.ProviderID(vm.ID)] != "":
			found.Role, found.Machine = RoleOrphan, swept[api.ProviderID(vm.ID)]
		case us.NamedIn(vm.ID, vm.Metadata):
			found.Role, found.Machine = RoleLookalike, vm.Metadata[owner.KeyMachine]
		case strings.HasPrefix(strings.TrimSpace(vm.Metadata[owner.KeyHandOver]), us.String()+"/"):
			found.Role = RoleHandedOver
		default:
			continue
		}
		vms = append(vms, found)
	}
	return vms, nil
}
