// Package clash finds the VMs of other clusters that have this cluster's name, and gives this
// cluster's ID to its own older VMs, so that the two can be told apart.
package clash

import (
	"context"
	"fmt"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/inventory"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Clash describes the VMs that bear a class's namespace and cluster, but are another cluster's.
type Clash struct {
	VMs int
	// Message says what was found and what to do. It is empty if there are no such VMs.
	Message string
}

// Sync returns what clashes with the class, from a listing of at most that age. If mark is
// set, it first gives the cluster's ID to those VMs of the class's Machines that lack it.
func Sync(ctx context.Context, instances *instance.Manager, object *v1alpha1.MachineClass, secret *corev1.Secret, maxAge time.Duration, mark bool) (Clash, error) {
	class, err := instances.Classes.OpenAsOwner(ctx, object, secret)
	if err != nil {
		return Clash{}, err
	}
	vdc, err := class.CurrentVDC(ctx)
	if err != nil {
		return Clash{}, err
	}
	listed, err := class.ListVMs(ctx, vdc.ID, maxAge)
	if err != nil {
		return Clash{}, err
	}
	if mark {
		err = updateMarks(ctx, instances, class, secret, maxAge)
		class.Self = instances.Cluster.Self() // The cluster may have inherited marks meanwhile.
	}
	return describe(class.Owner(), instances.Cluster.CachedMachines(), listed), err
}

func describe(o owner.Owner, machines []*v1alpha1.Machine, listed []spi.ListedVM) Clash {
	others := o.Lookalikes(listed)
	if len(others) == 0 {
		return Clash{}
	}
	// The take-over must also name the IDs in the placements of restored Machines. After an upgrade, a VM
	// has the ID of its cluster, while its vApp and its placement still have none.
	ids := []string{others[0].Metadata[owner.KeyIdentity]}
	names, byVMID := sets.New[string](), inventory.MachineNames(machines, others)
	for _, vm := range others {
		names.Insert(byVMID[vm.ID])
	}
	for _, machine := range machines {
		if at, _ := record.PlacementOf(machine); at != nil && names.Has(machine.Name) && !o.Self.Owns(o.String(), at.Identity) {
			ids = append(ids, at.Identity)
		}
	}
	return Clash{VMs: len(others), Message: fmt.Sprintf(
		"%d VMs, such as %q, bear the owner %s but were not made by this cluster, and are left alone. If another cluster has the same namespace and "+
			"providerSpec.cluster, give this one another providerSpec.cluster. %s", len(others), others[0].Name, o, o.HowToTakeOver(ids...))}
}

// PresumeIdentity guesses the cluster's IDs for the commands, which cannot read them from the target cluster. Every ID in a placement, in a
// class's ledger or on a Machine's VM is added to class.Self. A guess is good enough, since the commands change nothing.
func PresumeIdentity(view *cluster.View, class *machineclass.Class, listed []spi.ListedVM) {
	if view.HasIdentity() {
		return
	}
	for _, at := range record.VAppsOfAll(view.CachedClasses()) {
		class.Self.Former = append(class.Self.Former, at.Identity)
	}
	for _, other := range view.CachedClasses() {
		endpoints, _ := record.EndpointsOf(other) // The endpoint loop reports a ledger that cannot be read.
		for _, entry := range endpoints {
			class.Self.Former = append(class.Self.Former, entry.Self().IDs()...)
		}
	}
	for _, at := range view.Placements() {
		class.Self.Former = append(class.Self.Former, at.Identity)
	}
	machines := inventory.MachineNames(view.CachedMachines(), listed)
	for _, vm := range listed {
		if machines[vm.ID] != "" {
			class.Self.Former = append(class.Self.Former, vm.Metadata[owner.KeyIdentity])
		}
	}
}
