package systemd

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// The states that `systemctl is-active` prints.
const (
	inactive   = "inactive"
	activating = "activating"
	active     = "active"
	failed     = "failed"
)

// service is one unit from its start until it has stopped for good, with the restarts in between.
type service struct {
	stop context.CancelFunc
	// started is closed once the first attempt to start has ended, and startErr says how.
	started  chan struct{}
	startErr error
	// stopped is closed once nothing runs, and nothing will.
	stopped chan struct{}

	mu    sync.Mutex
	unit  *unit
	state string
}

// launch starts a unit in the background.
func (m *Manager) launch(u *unit) *service {
	ctx, stop := context.WithCancel(context.Background())
	s := &service{unit: u, state: activating, stop: stop, started: make(chan struct{}), stopped: make(chan struct{})}
	go func() {
		defer close(s.stopped)
		s.setState(m.supervise(ctx, s))
		s.noteStart(nil)
	}()
	return s
}

// supervise runs the service as often as its Restart setting says, and returns its last state.
func (m *Manager) supervise(ctx context.Context, s *service) string {
	for {
		u := s.definition()
		if !u.conditionsHold() {
			return inactive
		}
		err := m.run(ctx, u, func() {
			s.setState(active)
			s.noteStart(nil)
			fmt.Fprintln(m.Console, "Started", u.name)
		})
		if ctx.Err() != nil {
			s.noteStart(errors.New("it was stopped"))
			return inactive
		}
		if err != nil {
			fmt.Fprintf(m.Console, "%s failed: %v\n", u.name, err)
		}
		switch {
		case u.restarts(err != nil):
			s.setState(activating)
			s.noteStart(err)
		case err != nil:
			s.setState(failed)
			s.noteStart(err)
			return failed
		default:
			return inactive
		}
		select {
		case <-ctx.Done():
			return inactive
		case <-time.After(u.restartDelay()):
		}
	}
}

// noteStart keeps the outcome of the first attempt only. Only the service's own goroutine calls it.
func (s *service) noteStart(err error) {
	select {
	case <-s.started:
	default:
		s.startErr = err
		close(s.started)
	}
}

func (s *service) definition() *unit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unit
}

func (s *service) redefine(u *unit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unit = u
}

// activeState may be asked of a nil service, which is one that was never started.
func (s *service) activeState() string {
	if s == nil {
		return inactive
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

func (s *service) setState(state string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = state
}

func (s *service) running() bool {
	state := s.activeState()
	return state == active || state == activating
}
