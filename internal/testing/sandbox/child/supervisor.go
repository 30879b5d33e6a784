package child

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"
)

const restartDelay = 300 * time.Millisecond

// Supervisor starts a command again whenever it exits, as a kubelet does with a container.
// All runs append to one log.
type Supervisor struct {
	LogFile
	pidFile string

	mu       sync.Mutex
	current  *Process
	wanted   bool
	restarts int
}

// NewSupervisor returns a supervisor that runs nothing yet. While it has a process, pidFile holds
// that process's ID.
func NewSupervisor(log LogFile, pidFile string) *Supervisor {
	return &Supervisor{LogFile: log, pidFile: pidFile}
}

// Start runs the command and keeps it running until Stop.
func (s *Supervisor) Start(c Command) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wanted {
		return fmt.Errorf("start %s: it is running; stop it first", c.Path)
	}
	if err := s.launch(c); err != nil {
		return err
	}
	s.wanted = true
	go s.supervise(c, s.current)
	return nil
}

func (s *Supervisor) launch(c Command) error {
	p, err := c.Start(s.LogFile)
	if err != nil {
		return err
	}
	// The file is renamed into place, so that a script never reads an empty file.
	draft := s.pidFile + ".new"
	err = os.WriteFile(draft, []byte(strconv.Itoa(p.PID())+"\n"), 0o600)
	if err = errors.Join(err, os.Rename(draft, s.pidFile)); err != nil {
		p.Kill()
		return err
	}
	s.current = p
	return nil
}

func (s *Supervisor) supervise(c Command, p *Process) {
	for p != nil {
		<-p.Exited()
		time.Sleep(restartDelay)
		p = s.replace(c, p)
	}
}

// replace returns the process to wait for next, or nil if Stop has been called since old began.
func (s *Supervisor) replace(c Command, old *Process) *Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.wanted || s.current != old {
		return nil
	}
	// A launch fails while the program is being rebuilt. The old process then stays current, and
	// the next round tries again.
	if err := s.launch(c); err == nil {
		s.restarts++
	}
	return s.current
}

// Stop ends the process, leaves it down and returns its exit status; -1 if it was never started.
func (s *Supervisor) Stop() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		return -1
	}
	s.wanted = false
	_ = os.Remove(s.pidFile) // A second Stop finds none.
	return s.current.Stop()
}

// Current returns the latest run, which may have exited; nil before the first Start.
func (s *Supervisor) Current() *Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// Signal sends a signal to the latest run, and fails if that has exited.
func (s *Supervisor) Signal(signal os.Signal) error {
	p := s.Current()
	if p == nil {
		return os.ErrProcessDone
	}
	return p.Signal(signal)
}

// Restarts counts the runs that followed an exit. Those begun by Start do not count.
func (s *Supervisor) Restarts() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.restarts
}
