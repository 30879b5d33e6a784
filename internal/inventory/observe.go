package inventory

import (
	"context"
	"errors"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/absence"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
)

// Observation is what a direct read shows of the VM of a Machine.
type Observation struct {
	State instance.State
	// Address is that of the primary NIC, or empty.
	Address string
	// Phases and Failure are what the guest reports of its boot, capped and cleaned.
	Phases  []string
	Failure string
}

// Observe reads the VM of a Machine that has a provider ID.
func Observe(ctx context.Context, s *instance.Scope) (Observation, error) {
	vm, err := s.FindByProviderID(ctx)
	if errors.Is(err, absence.ErrGone) {
		return Observation{State: instance.Gone}, nil
	} else if err != nil {
		return Observation{}, err
	}
	seen := Observation{State: instance.StateOf(vm.Power())}
	seen.Phases, seen.Failure = guest.Report(vm.ExtraConfig)
	if addresses := vm.Addresses(); len(addresses) > 0 {
		seen.Address = addresses[0].Address
	}
	return seen, nil
}
