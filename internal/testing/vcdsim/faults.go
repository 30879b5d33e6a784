package vcdsim

import "github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/fault"

type (
	// Fault is a rule for making requests or tasks go wrong.
	Fault = fault.Fault
	// Effect is what a [Fault] does.
	Effect = fault.Effect
)

// These are the effects on a request, and then those on a task. Package fault describes each.
const (
	Refuse        = fault.Refuse
	Drop          = fault.Drop
	LoseReply     = fault.LoseReply
	Stall         = fault.Stall
	TruncateReply = fault.TruncateReply
	FailTask      = fault.FailTask
	AbortTask     = fault.AbortTask
	HoldTask      = fault.HoldTask
)

// AddFault puts a fault in force.
func (s *Simulator) AddFault(f Fault) error { return s.addFaults([]Fault{f}) }

// addFaults adds all of the faults or none.
func (s *Simulator) addFaults(faults []Fault) error {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	return s.world.Faults.Add(faults...)
}

// ClearFaults removes all faults and lets held tasks end.
func (s *Simulator) ClearFaults() {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	for _, finish := range s.world.Faults.Clear() {
		s.world.Clock.After(0, finish)
	}
}

// CutStalled cuts the connection of every request that is stalled now, as the
// timeout of a load balancer would.
func (s *Simulator) CutStalled() {
	s.world.Clock.Lock()
	defer s.world.Clock.Unlock()
	s.world.Faults.CutStalled()
}
