package driver

import (
	"context"
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Role is what a VM is to its cluster.
type Role string

const (
	// RoleWorker has a Machine.
	RoleWorker Role = "worker"
	// RoleOrphan is marked as the cluster's, but no cached Machine or class has it.
	RoleOrphan Role = "orphan"
	// RoleStandby waits for a Machine, or is being made or removed.
	RoleStandby Role = "standby"
	// RoleLookalike bears the cluster's name, but an ID that none of its Machines or classes has.
	RoleLookalike Role = "lookalike"
	// RoleHandedOver was made by an operator, and waits for a Machine.
	RoleHandedOver Role = "handed-over"
)

// SurveyedVM is a VM of the cluster, as a listing shows it.
type SurveyedVM struct {
	spi.ListedVM
	Role  Role
	State State
	// Machine is the name of the Machine that has the VM or, for an orphan, that it was made for.
	Machine string
}

// Survey returns the cluster's VMs in the class's VDCs, judged as an orphan sweep would. It changes nothing.
func (d *Driver) Survey(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret) (vms []SurveyedVM, _ error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	c, err := d.open(machineClass, secret)
	if err != nil {
		return nil, err
	}
	listed, _, err := d.listAround(ctx, c)
	if err != nil {
		return nil, err
	}
	d.presumeSelf(c, listed)
	if d.keeper == nil && !slices.ContainsFunc(c.self.Former, func(id string) bool { return id != "" }) {
		// With no ID to go by, as when only files are given, every VM of this name is shown.
		for _, vm := range listed {
			c.self.Former = append(c.self.Former, vm.Metadata[metadataIdentity])
		}
	}
	swept, err := d.list(ctx, c)
	if err != nil {
		return nil, err
	}

	machines, standbys := machinesOf(d.cluster.CachedMachines(), listed), d.allStandbys()
	for _, vm := range listed {
		found := SurveyedVM{ListedVM: vm, State: stateOf(vm.Power)}
		switch {
		case machines[vm.ID] != "":
			found.Role, found.Machine = RoleWorker, machines[vm.ID]
		case c.owner().isStandby(vm.ID, vm.Metadata) || slices.ContainsFunc(standbys, func(s standby) bool { return s.Machine == vm.Name }):
			found.Role = RoleStandby
		case swept[api.ProviderID(vm.ID)] != "":
			found.Role, found.Machine = RoleOrphan, swept[api.ProviderID(vm.ID)]
		case c.owner().named(vm.ID, vm.Metadata):
			found.Role, found.Machine = RoleLookalike, vm.Metadata[metadataMachine]
		case strings.HasPrefix(strings.TrimSpace(vm.Metadata[metadataHandOver]), c.owner().String()+"/"):
			found.Role = RoleHandedOver
		default:
			continue
		}
		vms = append(vms, found)
	}
	return vms, nil
}

// machinesOf maps the IDs of VMs to the Machines that have them, or are making them.
func machinesOf(machines []*v1alpha1.Machine, listed []spi.ListedVM) map[string]string {
	names := map[string]string{}
	for _, machine := range machines {
		at, _ := placementOf(machine)
		if machine.Spec.ProviderID != "" || at == nil {
			names[listedVMOf(machine, listed).ID] = machine.Name
			continue
		}
		for _, vm := range listed {
			if vm.ID == at.VMID || vm.Name == machine.Name && strings.EqualFold(vm.VAppName, at.VApp) {
				names[vm.ID] = machine.Name
			}
		}
	}
	return names
}
