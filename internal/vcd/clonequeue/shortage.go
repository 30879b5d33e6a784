package clonequeue

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// shortageTTL is long enough to cover the clones that are queued when a shortage is found.
const shortageTTL = 10 * time.Second

// shortages remembers the demands for which VCD has just had no room, so that a full
// quota costs one failed clone and not one for each Machine. The zero value works.
type shortages struct {
	mu       sync.Mutex
	byDemand map[string]shortage
}

type shortage struct {
	found time.Time
	err   error
}

// record remembers the error of a clone if it says that VCD has no room.
func (s *shortages) record(demand string, err error) {
	if !errors.Is(err, rest.ErrExhausted) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byDemand == nil {
		s.byDemand = map[string]shortage{}
	}
	s.byDemand[demand] = shortage{found: time.Now(), err: err}
}

// check returns an ErrExhausted if VCD has just had no room for the demand.
func (s *shortages) check(demand string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := s.byDemand[demand]; time.Since(last.found) < shortageTTL {
		return fmt.Errorf("not tried, since a clone that needs the same resources has just failed: %w", last.err)
	}
	return nil
}

func (s *shortages) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byDemand = nil
}
