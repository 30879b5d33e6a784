package repair

import (
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// If at least this many Nodes, and more than this share of all, are down at once, the fault is
// likely in the network or the API server. Resets would then only kill pods that are still serving.
const (
	manyNodes   = 3
	manyPercent = 40
)

const (
	// maxResetTime is far longer than a reset can take. A slot is held for so long unless it is released.
	maxResetTime = time.Hour
	// maxCacheLag is far longer than the cache takes to show a saved history.
	maxCacheLag = 10 * time.Second
)

// nodeCounts counts the Nodes of all Machines that have joined and are not being deleted.
type nodeCounts struct {
	total, down int
}

func (n nodeCounts) suggestCommonCause() bool {
	return n.down >= manyNodes && n.down*100 > n.total*manyPercent
}

func (l *Loop) countNodes() nodeCounts {
	total, down := l.joinedMachines()
	return nodeCounts{total: total, down: len(down)}
}

// joinedMachines counts the Machines that have joined and are not being deleted, and returns those whose Node is not Ready.
func (l *Loop) joinedMachines() (total int, down []*v1alpha1.Machine) {
	for _, machine := range l.Store.CachedMachines() {
		node, _ := l.Nodes.Get(machine.Name) // The only possible error is that there is no Node.
		if node == nil || machine.DeletionTimestamp != nil || machine.Status.CurrentStatus.Phase == v1alpha1.MachinePending {
			continue
		}
		total++
		if !store.Ready(node) {
			down = append(down, machine)
		}
	}
	return total, down
}

// acquireResetSlot enforces --repair-max-concurrent-resets. A reset occupies a slot until its Node is Ready
// or has had resetAfter to boot. If acquireResetSlot returns true, the caller must call releaseResetSlot.
func (l *Loop) acquireResetSlot(c *candidate) bool {
	l.mu.Lock()
	defer l.mu.Unlock()

	occupied := 0
	_, down := l.joinedMachines()
	for _, other := range down {
		if other.Name == c.machine.Name {
			continue
		}
		booting := time.Since(record.RepairsOf(other).LastReset) < c.settings.ResetAfter
		holdsSlot := time.Now().Before(l.states[other.Name].resetSlotUntil)
		if booting || holdsSlot {
			occupied++
		}
	}

	state := l.states[c.machine.Name]
	acquired := occupied < l.MaxConcurrentResets
	if acquired {
		state.resetSlotUntil = time.Now().Add(maxResetTime)
	} else {
		// The Machine's turn will come, so the hold must keep MCM from replacing it first.
		state.lastBlocked = time.Now()
	}
	l.states[c.machine.Name] = state
	return acquired
}

// releaseResetSlot frees the slot at once if no reset was saved. Otherwise it keeps the slot
// until the cached history shows the reset, from when on acquireResetSlot counts that instead.
func (l *Loop) releaseResetSlot(c *candidate) {
	l.updateState(c.machine.Name, func(state *machineState) {
		state.resetSlotUntil = c.history.LastReset.Add(min(maxCacheLag, c.settings.ResetAfter))
	})
}
