// Package inventory reports how the VMs of Machines stand, and where they run. It changes nothing.
package inventory

import (
	"context"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// machinesPerPeriod is how many VMs are listed in one inventory period at most. They fill eight pages.
const machinesPerPeriod = 1000

// Stretched returns the time between two listings, or the age that one may have, in a cluster of that many Machines.
// It grows with a very large cluster, so that the load on VCD does not.
func Stretched(usual time.Duration, machines int) time.Duration {
	return usual * time.Duration(max(machines, machinesPerPeriod)) / machinesPerPeriod
}

// VMs maps the name of each of the class's Machines that has a provider ID to its VM, from a listing of at most
// that age. A listing can lag or skip a VM, whose entry is then zero. So it gives hints, and proves nothing.
func VMs(ctx context.Context, view *cluster.View, class *machineclass.Class, maxAge time.Duration) (map[string]spi.ListedVM, error) {
	byVDC, err := machinesByVDC(ctx, view, class)
	if err != nil {
		return nil, err
	}
	byName := map[string]spi.ListedVM{}
	for vdcID, machines := range byVDC {
		listed, err := class.ListVMs(ctx, vdcID, maxAge)
		if err != nil {
			return nil, err
		}
		byID := index(listed, machines)
		for _, machine := range machines {
			byName[machine.Name] = byID.vmOf(machine)
		}
	}
	return byName, nil
}

// States is VMs for a caller that needs only each VM's state. It never says instance.Gone.
func States(ctx context.Context, view *cluster.View, class *machineclass.Class, maxAge time.Duration) (map[string]instance.State, error) {
	vms, err := VMs(ctx, view, class, maxAge)
	if err != nil {
		return nil, err
	}
	states := map[string]instance.State{}
	for name, vm := range vms {
		states[name] = instance.StateOf(vm.Power)
	}
	return states, nil
}

// Locations says, by the Machine's name, where the VMs of the class run. One that a query does not show is left out.
func Locations(ctx context.Context, view *cluster.View, class *machineclass.Class) (map[string]spi.Location, error) {
	byVDC, err := machinesByVDC(ctx, view, class)
	if err != nil {
		return nil, err
	}
	locations := map[string]spi.Location{}
	for vdcID, machines := range byVDC {
		found, err := class.VCD.Locations(ctx, vdcID)
		if err != nil {
			return nil, err
		}
		for _, machine := range machines {
			if id, _ := api.ParseProviderID(machine.Spec.ProviderID); id != "" && found[id] != (spi.Location{}) {
				locations[machine.Name] = found[id]
			}
		}
	}
	return locations, nil
}

// MachineNames maps the IDs of listed VMs to the names of the Machines that have them, or are making them.
func MachineNames(machines []*v1alpha1.Machine, listed []spi.ListedVM) map[string]string {
	names, byID := map[string]string{}, index(listed, machines)
	for _, machine := range machines {
		at, _ := record.PlacementOf(machine)
		if machine.Spec.ProviderID != "" || at == nil {
			names[byID.vmOf(machine).ID] = machine.Name
			continue
		}
		for _, vm := range listed {
			inPlace := vm.Name == machine.Name && strings.EqualFold(vm.VAppName, at.VApp)
			if vm.ID == at.VMID || inPlace {
				names[vm.ID] = machine.Name
			}
		}
	}
	return names
}

// machinesByVDC sorts the class's Machines that have a provider ID by the ID of their VDC.
func machinesByVDC(ctx context.Context, view *cluster.View, class *machineclass.Class) (map[string][]*v1alpha1.Machine, error) {
	byVDC := map[string][]*v1alpha1.Machine{}
	for _, machine := range view.CachedMachines() {
		if machine.Spec.Class.Name != class.Object.Name || machine.Spec.ProviderID == "" {
			continue
		}
		placement, _ := record.PlacementOf(machine) // Without one, the class's VDC is the best guess.
		at, err := class.SiteOf(ctx, machine.Name, placement)
		if err != nil {
			return nil, err
		}
		byVDC[at.VDCID] = append(byVDC[at.VDCID], machine)
	}
	return byVDC, nil
}

// listingIndex holds listed VMs by their ID. A provider ID of the fork's may hold the ID of the vApp, so the first VM of each vApp is under that too.
type listingIndex map[string]*spi.ListedVM

// index holds only the IDs that the Machines name, since one class may have few of the VDC's VMs.
func index(listed []spi.ListedVM, machines []*v1alpha1.Machine) listingIndex {
	byID := make(listingIndex, len(machines))
	for _, machine := range machines {
		id, _ := api.ParseProviderID(machine.Spec.ProviderID)
		byID[id] = nil
	}
	for i := range listed {
		for _, id := range []string{listed[i].ID, listed[i].VAppID} {
			if first, wanted := byID[id]; wanted && first == nil {
				byID[id] = &listed[i]
			}
		}
	}
	return byID
}

// vmOf returns the zero value if the listing lacks the Machine's VM.
func (byID listingIndex) vmOf(machine *v1alpha1.Machine) spi.ListedVM {
	if id, _ := api.ParseProviderID(machine.Spec.ProviderID); id != "" && byID[id] != nil {
		return *byID[id]
	}
	return spi.ListedVM{}
}
