package vcdsim

import (
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
)

// ExpireSessions ends every login.
func (s *Simulator) ExpireSessions() {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	clear(s.world.Sessions)
}

// SetPassword changes a user's password. Logins and a lockout stay as they are.
// An unknown name adds a user who sees only the vApps that it makes.
func (s *Simulator) SetPassword(name, password string) {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	name = strings.ToLower(name)
	if s.world.Users[name] == nil {
		s.world.Users[name] = &model.User{ID: s.world.NewID(), Name: name}
	}
	s.world.Users[name].Password = password
}

// Revoke takes a right from all users.
func (s *Simulator) Revoke(right Right) {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	s.world.Revoked[right] = true
}

// KeepOnlyRights revokes every right that a role with just these names, as VCD's API spells them, would lack.
func (s *Simulator) KeepOnlyRights(names ...string) {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	for right, needed := range model.RightNames {
		s.world.Revoked[right] = slices.ContainsFunc(needed, func(name string) bool { return !slices.Contains(names, name) })
	}
}

// Grant gives a right back.
func (s *Simulator) Grant(right Right) {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	delete(s.world.Revoked, right)
}
