package nodes

import (
	"errors"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/absence"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// reading is the outcome of a direct read of a VM. Its error is absence.ErrGone if that was proved.
type reading struct {
	client *spi.Client
	ended  time.Time
	vm     *spi.VM
	err    error
}

func (r reading) gone() bool { return errors.Is(r.err, absence.ErrGone) }

// recent reports whether the reading may still decide something. That spans a few rounds of the lifecycle controller.
func (r reading) recent() bool { return time.Since(r.ended) < 15*time.Second }

// addressPair is the address that a listing shows for a VM, and the other one that its Node has.
type addressPair struct{ listed, node string }

// memory saves requests, and nothing else: a restart loses no answer. The zero value works.
type memory struct {
	mu sync.Mutex
	// readings and otherNICs are indexed by the VM's ID.
	readings map[string]reading
	// otherNICs holds the VMs whose Node was found to have the address of another NIC than the primary one.
	otherNICs map[string]addressPair
	// unjudged holds the names of Nodes.
	unjudged sets.Set[string]
	// nextRepeat is when a VM may next be read again, after such a read has brought nothing new.
	nextRepeat time.Time
}

// read returns the last reading of the subject's VM, or makes one.
//
// A VM that no listing shows would otherwise be read every few seconds, for as long as its Node stays. So all such VMs
// together get one repeat in each pause. A repeat that brings news is free, so that many Nodes recover quickly after an outage.
func (m *memory) read(s subject, pause time.Duration, read func() (*spi.VM, error)) reading {
	m.mu.Lock()
	last := m.readings[s.vmID]
	isRepeat := last.client == s.VCD
	mustWait := isRepeat && (time.Since(last.ended) < pause || time.Now().Before(m.nextRepeat))
	if isRepeat && !mustWait {
		m.nextRepeat = time.Now().Add(pause)
	}
	m.mu.Unlock()
	if mustWait {
		return last
	}

	vm, err := read()
	next := reading{client: s.VCD, ended: time.Now(), vm: vm, err: err}

	m.mu.Lock()
	defer m.mu.Unlock()
	if isRepeat && ((next.err == nil) != (last.err == nil) || next.gone() != last.gone()) {
		m.nextRepeat = time.Time{}
	}
	if m.readings == nil {
		m.readings = map[string]reading{}
	}
	m.readings[s.vmID] = next
	return next
}

// provedGone reports whether a recent reading has proved that.
func (m *memory) provedGone(s subject) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	last := m.readings[s.vmID]
	return last.client == s.VCD && last.gone() && last.recent()
}

// forgetSuccess drops a successful reading that has ended before the time, so that the next one is no repeat.
func (m *memory) forgetSuccess(vmID string, before time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if last := m.readings[vmID]; last.err == nil && last.ended.Before(before) {
		delete(m.readings, vmID)
	}
}

func (m *memory) usesOtherNIC(vmID string, addresses addressPair) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.otherNICs[vmID] == addresses
}

func (m *memory) noteOtherNIC(vmID string, addresses addressPair) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.otherNICs == nil {
		m.otherNICs = map[string]addressPair{}
	}
	m.otherNICs[vmID] = addresses
}

func (m *memory) setUnjudged(node string, unjudged bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unjudged == nil {
		m.unjudged = sets.New[string]()
	}
	if unjudged {
		m.unjudged.Insert(node)
	} else {
		m.unjudged.Delete(node)
	}
}

func (m *memory) countUnjudged() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.unjudged.Len()
}

// keepOnly forgets the VMs that no longer have a Node, and the Nodes that no longer need to be judged.
func (m *memory) keepOnly(vmIDs, notReady sets.Set[string]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.readings, func(id string, _ reading) bool { return !vmIDs.Has(id) })
	maps.DeleteFunc(m.otherNICs, func(id string, _ addressPair) bool { return !vmIDs.Has(id) })
	m.unjudged = m.unjudged.Intersection(notReady)
}
