package orphan

import (
	"maps"
	"sync"
	"time"
)

// forgetOrphanAfter drops the sighting of a VM that no sweep has listed for this long, since it is gone.
const forgetOrphanAfter = 24 * time.Hour

// sightings remembers since when each VM has been seen without a Machine. A restore brings
// classes back before Machines, so even an old VM is given time for its Machine to return. Nothing
// is stored: a restart begins the wait again, which only keeps a VM longer. The zero value works.
type sightings struct {
	mu     sync.Mutex
	byVMID map[string]sighting
}

type sighting struct{ first, last time.Time }

// record notes that the VM has no Machine now. It returns since when that has been so.
func (s *sightings) record(vmID string) (since time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	seen, known := s.byVMID[vmID]
	if !known {
		seen.first = now
		maps.DeleteFunc(s.byVMID, func(_ string, other sighting) bool { return now.Sub(other.last) > forgetOrphanAfter })
	}
	seen.last = now
	if s.byVMID == nil {
		s.byVMID = map[string]sighting{}
	}
	s.byVMID[vmID] = seen
	return seen.first
}

// forget drops the sighting of a VM that has a Machine again, or has been deleted.
func (s *sightings) forget(vmID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byVMID, vmID)
}
