package clash

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/inventory"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// updateMarks gives the cluster's ID to the VMs of the class's Machines, and moves their placements to a new address of VCD.
func updateMarks(ctx context.Context, instances *instance.Manager, class *machineclass.Class, secret *corev1.Secret, maxAge time.Duration) error {
	vms, failures := inventory.VMs(ctx, instances.Cluster, class, maxAge)
	for _, machine := range instances.Cluster.CachedMachines() {
		listed := vms[machine.Name]
		if listed.ID == "" || machine.DeletionTimestamp != nil {
			continue
		}
		at, _ := record.PlacementOf(machine)
		outdated := listed.Metadata[owner.KeyVMID] != "" && listed.Metadata[owner.KeyIdentity] != class.Self.ID
		moved := at != nil && !class.Reaches(at.Site)
		if !outdated && !moved {
			continue
		}
		s, err := instances.Scope(ctx, machine.DeepCopy(), class.Object, secret)
		if err == nil {
			err = updateMark(ctx, instances.Cluster, s, listed)
		}
		if err != nil {
			failures = problem.Join(failures, fmt.Errorf("mark the VM of Machine %q: %w", machine.Name, err))
		}
	}
	return failures
}

func updateMark(ctx context.Context, view *cluster.View, s *instance.Scope, listed spi.ListedVM) error {
	if !s.Owner().Tagged(listed.ID, listed.Metadata) {
		return nil // Another cluster's VM is reported as a clash.
	}
	// The listing was only a hint, so the VM is read.
	vm, err := s.FindByProviderID(ctx)
	if err != nil {
		return err
	}
	if err := s.FollowAddress(ctx); err != nil {
		return err
	}
	agrees, err := view.NodeAgrees(ctx, s.Machine)
	if err != nil {
		return err
	}
	if !agrees || listed.Metadata[owner.KeyIdentity] == s.Class.Self.ID {
		return nil
	}
	return s.Class.VCD.SetMetadata(ctx, vm.VM, map[string]string{owner.KeyIdentity: s.Class.Self.ID})
}
