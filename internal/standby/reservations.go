package standby

import (
	"maps"
	"sync"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
)

// forDeletion is the holder of a VM that is being removed. No Machine has this name.
const forDeletion = ""

// reservations keeps two Machines, or a Machine and a deletion, from taking the same VM. VCD's metadata has
// no compare-and-swap. A lock in memory is enough, since only the leader runs, and an earlier leader's claims are saved on the Machines.
type reservations struct {
	cluster *cluster.View

	mu sync.Mutex
	// holders maps the ID of a VM to the name of the Machine that is claiming it, or to forDeletion.
	holders map[string]string
}

// reserve reports whether the VM is now the holder's alone. A Machine keeps its reservation even if saving the claim
// fails, since the write may have taken effect. It ends once the cache shows the Machine's provider ID, and so its claim.
func (r *reservations) reserve(vmID, holder string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	other, taken := r.allLocked()[vmID]
	sameMachine := other == holder && holder != forDeletion
	if taken && !sameMachine {
		return false
	}
	r.holders[vmID] = holder
	return true
}

// release ends a deletion, or a claim that no write has tried to save.
func (r *reservations) release(vmID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.holders, vmID)
}

func (r *reservations) heldByMachine(vmID string) bool { return r.all()[vmID] != forDeletion }

// all maps the ID of each VM that is not free to its holder.
func (r *reservations) all() map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.allLocked()
}

// allLocked also drops the reservations of Machines that are gone or have got their provider ID.
func (r *reservations) allLocked() map[string]string {
	taken, inProgress := map[string]string{}, map[string]bool{forDeletion: true}
	for _, machine := range r.cluster.CachedMachines() {
		if machine.Spec.ProviderID == "" {
			inProgress[machine.Name] = true
		}
		if placement, _ := record.PlacementOf(machine); placement.IsClaim() {
			taken[placement.VMID] = machine.Name
		}
	}
	maps.DeleteFunc(r.holders, func(_, holder string) bool { return !inProgress[holder] })
	maps.Copy(taken, r.holders)
	return taken
}
