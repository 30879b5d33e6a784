package vcdsim

import (
	"encoding/json"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/definedentity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
)

// Entity is a copy of a Runtime Defined Entity.
type Entity = definedentity.Snapshot

// These rights cover reading and writing defined entities.
const (
	RightViewEntities = model.RightViewEntities
	RightEntities     = model.RightEntities
)

// InstallEntityType adds a type of defined entity, from the JSON that a provider would send to VCD.
func (s *Simulator) InstallEntityType(definition []byte) error {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	return s.entities.InstallType(definition)
}

// Entities returns copies of all defined entities, oldest first.
func (s *Simulator) Entities() []Entity {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	return s.entities.Snapshots()
}

// EditEntities changes the content of every defined entity, as another client would.
func (s *Simulator) EditEntities(edit func(json.RawMessage) json.RawMessage) {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	s.entities.Edit(edit)
}
