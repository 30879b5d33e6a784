// Package vcdsim simulates the tenant API of VMware Cloud Director (VCD) 10.x.
//
// It shares no code with any client, so it cannot share a mistake with one, and
// it is strict: a request that it does not understand is refused and recorded
// in [Simulator.Violations]. Each rule names its public source. Where no source
// settles how VCD behaves, [Switches] offers both ways.
//
// One mutex guards the whole world and nothing waits while holding it. Time
// passes only through timers, so the simulator runs under testing/synctest.
package vcdsim

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

// Simulator is a VCD with one tenant. It is an [http.Handler], and safe for
// concurrent use.
type Simulator struct {
	config   Config
	versions []string
	routes   map[string]route
	control  http.Handler
	closed   chan struct{}

	mu     sync.Mutex
	ids    *rand.Rand
	jitter *rand.Rand
	timers map[*time.Timer]struct{}
	due    []func()

	org          *org
	users        map[string]*user
	sessions     map[string]*session
	serviceToken string
	vdcs         []*vdc
	catalogs     []*catalog
	networks     []*network
	policies     []*storagePolicy
	disks        []*namedDisk
	vApps        map[string]*vApp
	vms          map[string]*vm
	tasks        map[string]*task
	tables       map[string]*table
	nicsMade     int

	computePolicies []*computePolicy
	affinityRules   []*affinityRule

	cloning    int
	cloneQueue []func()

	quota           Quota
	maxLease        time.Duration
	maxStorageLease time.Duration
	maxPageSize     int
	fastProvisioned bool
	revoked         map[Right]bool
	rules           []*rule
	// stallsEnd is closed, and replaced, to let the stalled requests go.
	stallsEnd chan struct{}

	stats      Stats
	violations []string
}

// New returns a simulator with the default inventory and no vApps.
func New(config Config) *Simulator {
	config.Speed = cmp.Or(config.Speed, 1)
	config.CloneSlots = cmp.Or(config.CloneSlots, defaultCloneSlots)
	config.SessionIdleTimeout = cmp.Or(config.SessionIdleTimeout, defaultIdleTimeout)
	config.Switches.MaxVMsPerVApp = cmp.Or(config.Switches.MaxVMsPerVApp, defaultMaxVMsPerVApp)
	config.Switches.APIVersion = cmp.Or(config.Switches.APIVersion, defaultAPIVersion)

	s := &Simulator{
		config:       config,
		versions:     offeredVersions(config.Switches),
		closed:       make(chan struct{}),
		ids:          seeded(config.Seed, 1),
		jitter:       seeded(config.Seed, 2),
		timers:       map[*time.Timer]struct{}{},
		users:        map[string]*user{},
		sessions:     map[string]*session{},
		serviceToken: ServiceAccountToken,
		vApps:        map[string]*vApp{},
		vms:          map[string]*vm{},
		tasks:        map[string]*task{},
		tables:       newTables(config.Switches),
		maxPageSize:  defaultMaxPageSize,
		revoked:      map[Right]bool{},
		stallsEnd:    make(chan struct{}),
		stats:        Stats{ByRoute: map[string]int{}, Faults: map[Effect]int{}},
	}
	s.routes = s.routeTable()
	s.control = s.controlRoutes()
	s.stock()
	return s
}

// Close stops all tasks where they are and cuts off every request, those in
// flight included. The state can still be inspected.
func (s *Simulator) Close() {
	s.mu.Lock()
	defer s.unlock()
	if s.isClosed() {
		return
	}
	close(s.closed)
	for timer := range s.timers {
		timer.Stop()
	}
}

func (s *Simulator) isClosed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

func seeded(seed, stream uint64) *rand.Rand {
	return rand.New(rand.NewPCG(seed, stream)) //nolint:gosec // Runs must be repeatable; no secret comes from here.
}

// newID returns a version 4 UUID.
func (s *Simulator) newID() string {
	b := binary.BigEndian.AppendUint64(nil, s.ids.Uint64())
	b = binary.BigEndian.AppendUint64(b, s.ids.Uint64())
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// find returns the first item that matches, or nil.
func find[T any](items []*T, match func(*T) bool) *T {
	for _, item := range items {
		if match(item) {
			return item
		}
	}
	return nil
}
