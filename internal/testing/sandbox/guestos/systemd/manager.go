// Package systemd stands in for systemd's service manager, which cannot run without cgroups of its
// own. It reads real unit files and runs their services. docs/development/sandbox.md lists the settings that it
// knows; it ignores the others.
package systemd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// Hook may change the command line of a program that a service is about to run. The service counts
// as started once onReady has returned.
type Hook func(argv []string) (changed []string, onReady func() error, err error)

// Manager runs services.
type Manager struct {
	// Root is the folder that holds etc, run, usr and var.
	Root string
	// Console is told what starts and fails, and gets the output of oneshot services. That of other
	// services goes to var/log/UNIT.log.
	Console *os.File
	// Hooks are by the base name of the program.
	Hooks map[string]Hook

	mu       sync.Mutex
	services map[string]*service
}

func (m *Manager) configFolder() string { return filepath.Join(m.Root, "etc/systemd/system") }

func (m *Manager) load(name string) (*unit, error) {
	return load([]string{m.configFolder(), filepath.Join(m.Root, "run/systemd/system"), filepath.Join(m.Root, "usr/lib/systemd/system")}, name)
}

func (m *Manager) service(name string) *service {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.services[name]
}

// definition returns a unit as systemd would know it: a running service stays as it was read until
// the next daemon-reload.
func (m *Manager) definition(name string) (*unit, error) {
	if s := m.service(name); s.running() {
		return s.definition(), nil
	}
	return m.load(name)
}

// Start starts units that do not run yet, and the services that they want or require. Each waits
// for those among them that it comes after.
func (m *Manager) Start(names ...string) error {
	units := map[string]*unit{}
	for _, name := range names {
		u, err := m.definition(name)
		if err != nil {
			return err
		}
		m.addWithDependencies(units, u)
	}

	var errs []error
	for len(units) > 0 {
		var starting []*service
		for _, u := range nextToStart(units) {
			delete(units, u.name)
			starting = append(starting, m.ensureLaunched(u))
		}
		for _, s := range starting {
			<-s.started
			if name := s.definition().name; s.startErr != nil && slices.Contains(names, name) {
				errs = append(errs, fmt.Errorf("start %s: %w", name, s.startErr))
			}
		}
	}
	return errors.Join(errs...)
}

func (m *Manager) addWithDependencies(units map[string]*unit, u *unit) {
	if filepath.Ext(u.name) != ".service" || units[u.name] != nil {
		return
	}
	units[u.name] = u
	for _, name := range u.words("Unit.Wants", "Unit.Requires") {
		if dependency, err := m.definition(name); err == nil {
			m.addWithDependencies(units, dependency)
		}
	}
}

// nextToStart returns the units that come after none of the others; in a cycle, all of them.
func nextToStart(units map[string]*unit) []*unit {
	var free, all []*unit
	for _, u := range units {
		all = append(all, u)
		if !slices.ContainsFunc(u.words("Unit.After"), func(name string) bool { return units[name] != nil }) {
			free = append(free, u)
		}
	}
	if free == nil {
		return all
	}
	return free
}

func (m *Manager) ensureLaunched(u *unit) *service {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.services == nil {
		m.services = map[string]*service{}
	}
	if !m.services[u.name].running() {
		m.services[u.name] = m.launch(u)
	}
	return m.services[u.name]
}

// StartEnabled starts the enabled units, as at boot. The console says which have failed.
func (m *Manager) StartEnabled() {
	var names []string
	for _, link := range m.links("*") {
		if _, err := m.load(filepath.Base(link)); err == nil {
			names = append(names, filepath.Base(link))
		}
	}
	_ = m.Start(names...)
}

func (m *Manager) stop(name string) error {
	s := m.service(name)
	if s == nil {
		_, err := m.load(name)
		return err
	}
	s.stop()
	<-s.stopped
	return nil
}

func (m *Manager) restart(name string) error {
	u, err := m.definition(name)
	if err != nil {
		return err
	}
	if err := m.stop(name); err != nil {
		return err
	}
	s := m.ensureLaunched(u)
	<-s.started
	return s.startErr
}

func (m *Manager) daemonReload() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, s := range m.services {
		if u, err := m.load(name); err == nil {
			s.redefine(u)
		}
	}
}

// links returns the links by which the units that match a pattern are enabled.
func (m *Manager) links(pattern string) []string {
	links, _ := filepath.Glob(filepath.Join(m.configFolder(), "*.target.wants", pattern)) // A name that is no pattern has none.
	return links
}

// Enable has a unit start at boot, if its Install section names a target.
func (m *Manager) Enable(name string) error {
	u, err := m.load(name)
	if err != nil {
		return err
	}
	errs := []error{m.disable(name)}
	for _, target := range u.words("Install.WantedBy", "Install.RequiredBy") {
		folder := filepath.Join(m.configFolder(), target+".wants")
		errs = append(errs, os.MkdirAll(folder, 0o755), os.Symlink(u.files[0], filepath.Join(folder, name)))
	}
	return errors.Join(errs...)
}

func (m *Manager) disable(name string) error {
	var errs []error
	for _, link := range m.links(name) {
		errs = append(errs, os.Remove(link))
	}
	return errors.Join(errs...)
}
