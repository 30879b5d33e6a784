package repair

import (
	"fmt"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// When this many Nodes, and more than this share, are down at once, the fault
// is likely the network's or the API server's, and resets would only kill pods
// that are still serving.
const (
	manyNodes   = 3
	manyPercent = 40
)

// cacheLag is far longer than the cache takes to show a recorded reset.
const cacheLag = 10 * time.Second

// census counts the Nodes of all Machines that have joined.
type census struct {
	nodes, down int
	// resetting are down, and have been reset so lately that they may still be booting.
	resetting int
}

// commonCause returns why no VM may be reset now, or nil.
func (l *Loop) commonCause(p *patient) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.count(p); c.down >= manyNodes && c.down*100 > c.nodes*manyPercent {
		return fmt.Errorf("%d of %d Nodes are down, which points at a common cause", c.down, c.nodes)
	}
	return nil
}

// count needs the mutex. It does not count the patient's own reset.
func (l *Loop) count(p *patient) (c census) {
	for _, machine := range l.Store.CachedMachines() {
		node, _ := l.Nodes.Get(machine.Name) // absence is the only error
		if node == nil || machine.DeletionTimestamp != nil || machine.Status.CurrentStatus.Phase == v1alpha1.MachinePending {
			continue
		}
		c.nodes++
		if store.Ready(node) {
			continue
		}
		c.down++
		booting := time.Since(record.RepairsOf(machine).LastReset) < p.settings.ResetAfter
		if machine.Name != p.Name && (booting || time.Now().Before(l.notes[machine.Name].claimedUntil)) {
			c.resetting++
		}
	}
	return c
}

// claimReset reports whether it is the patient's turn. If so, the caller must call releaseReset.
func (l *Loop) claimReset(p *patient) bool {
	l.mu.Lock()
	defer l.mu.Unlock()

	n := l.notes[p.Name]
	granted := l.count(p).resetting < l.MaxConcurrentResets
	if granted {
		n.claimedUntil = time.Now().Add(time.Hour)
	} else {
		// Its turn will come, so MCM must not take it first.
		n.blocked = time.Now()
	}
	l.notes[p.Name] = n
	return granted
}

// releaseReset hands the claim over to the history, if a reset was recorded there.
func (l *Loop) releaseReset(p *patient) {
	l.amend(p.Name, func(n *note) {
		n.claimedUntil = p.history.LastReset.Add(min(cacheLag, p.settings.ResetAfter))
	})
}
