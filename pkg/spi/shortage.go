package spi

import (
	"errors"
	"sync"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// shortageTTL covers the clones that are queued when a shortage is found.
const shortageTTL = 10 * time.Second

// shortages remembers for which clones VCD has just had no room, so that a full
// quota is found once and not once per Machine. The zero value works.
type shortages struct {
	mu     sync.Mutex
	recent map[demand]shortage
}

// demand is all that a clone's need for room depends on.
type demand struct {
	place                                 Place
	template, storage, networks, policies string
}

type shortage struct {
	found time.Time
	err   error
}

func demandOf(r *CloneRequest) demand {
	d := demand{place: r.Place, template: r.Template.vmHref}
	if !r.Merge {
		d.place.VApp = "" // a vApp of one VM is never what is full
	}
	if r.StoragePolicy != nil {
		d.storage = r.StoragePolicy.href
	}
	for _, policy := range []*ComputePolicy{r.Sizing, r.Placement} {
		if policy != nil {
			d.policies += policy.ID
		}
	}
	for _, nic := range r.NICs {
		if !nic.DHCP {
			d.networks += nic.Network.ID
		}
	}
	return d
}

func (s *shortages) note(r *CloneRequest, err error) {
	if !errors.Is(err, ErrExhausted) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recent == nil {
		s.recent = map[demand]shortage{}
	}
	s.recent[demandOf(r)] = shortage{found: time.Now(), err: err}
}

func (s *shortages) known(r *CloneRequest) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if recent := s.recent[demandOf(r)]; time.Since(recent.found) < shortageTTL {
		return rest.Wrap(recent.err, "not tried, since an equal clone has just failed")
	}
	return nil
}

// clear forgets all shortages, for when a deleted VM has made room.
func (s *shortages) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recent = nil
}
