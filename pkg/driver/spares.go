package driver

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
)

// spares is the lock that claiming and trimming share. VCD's metadata has no
// compare-and-swap, but only the leader runs, and what an earlier leader has
// claimed stands on the Machines. The zero value works.
type spares struct {
	// creates and refills count the calls that are making VMs.
	creates, refills atomic.Int32

	mu sync.Mutex
	// holders maps the ID of a VM to the Machine that is claiming it, or to trimmer.
	holders map[string]string
	// noRoomUntil keeps standbys from taking, in the VDC of that ID, quota that was lacking a moment ago.
	noRoomUntil map[string]time.Time
}

const (
	// trimmer is no Machine's name.
	trimmer = ""
	// noRoomPause outlasts MCM's wait after a ResourceExhausted.
	noRoomPause = 15 * time.Minute
)

// reserve reports whether the VM is now the holder's alone. A Machine's
// reservation lasts until the cache shows its provider ID, and so its claim,
// since even a write that failed may have recorded that.
func (d *Driver) reserve(vmID, holder string) bool {
	d.spares.mu.Lock()
	defer d.spares.mu.Unlock()
	if other, taken := d.claims()[vmID]; taken && (other != holder || holder == trimmer) {
		return false
	}
	d.spares.holders[vmID] = holder
	return true
}

// release ends a trim, or a claim that no write has tried to record.
func (d *Driver) release(vmID string) {
	d.spares.mu.Lock()
	defer d.spares.mu.Unlock()
	delete(d.spares.holders, vmID)
}

// taken maps the ID of each VM that is not free to its holder.
func (d *Driver) taken() map[string]string {
	d.spares.mu.Lock()
	defer d.spares.mu.Unlock()
	return d.claims()
}

// claims needs the mutex.
func (d *Driver) claims() map[string]string {
	claims, waiting := map[string]string{}, map[string]bool{trimmer: true}
	for _, machine := range d.cluster.CachedMachines() {
		waiting[machine.Name] = machine.Spec.ProviderID == ""
		if id := claimOf(machine); id != "" {
			claims[id] = machine.Name
		}
	}
	if d.spares.holders == nil {
		d.spares.holders = map[string]string{}
	}
	maps.DeleteFunc(d.spares.holders, func(_, holder string) bool { return !waiting[holder] })
	maps.Copy(claims, d.spares.holders)
	return claims
}

func claimOf(machine *v1alpha1.Machine) string {
	if p, _ := placementOf(machine); p != nil {
		return p.VMID
	}
	return ""
}

func (s *spares) noteNoRoom(vdcID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.noRoomUntil == nil {
		s.noRoomUntil = map[string]time.Time{}
	}
	s.noRoomUntil[vdcID] = time.Now().Add(noRoomPause)
}

// mayRefill is false while Machines need VCD's time or its quota.
func (s *spares) mayRefill(vdcID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.creates.Load() == 0 && time.Now().After(s.noRoomUntil[vdcID])
}
