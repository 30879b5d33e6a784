package instance

import (
	"context"
	"errors"
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/absence"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// FPT Cloud's fork of MCM left no mark on its VMs. It named each VM and its vApp after
// the Machine, and put the UUID of one of the two into the provider ID.

var errOtherName = errors.New("not named after the Machine")

func (s *Scope) hasForkID() bool {
	_, ourScheme := api.ParseProviderID(s.Machine.Spec.ProviderID)
	return s.Machine.Spec.ProviderID != "" && !ourScheme
}

// findByForkID returns the VM of a Machine whose provider ID is not this provider's.
func (s *Scope) findByForkID(ctx context.Context, uuid string) (*VM, error) {
	name := s.Machine.Name
	foreign := problem.New(codes.FailedPrecondition, "provider ID %q is not this provider's, and does not hold the UUID of a VM or vApp named %q; %s",
		s.Machine.Spec.ProviderID, name, absence.VMGoneHint)
	if uuid == "" {
		return nil, foreign
	}

	vm, err := s.Class.VCD.VM(ctx, uuid)
	if errors.Is(err, spi.ErrForbidden) {
		vm, err = s.onlyVMOf(ctx, uuid)
	} else if err == nil && vm.Name != name {
		return nil, foreign
	}
	switch {
	case errors.Is(err, spi.ErrForbidden) && s.Placement != nil:
		// Such a Machine gets a placement only after its VM was found. So the ID was once valid, and the VM may have been deleted since.
		return nil, s.proveForkVMGone(ctx, uuid, err)
	case errors.Is(err, spi.ErrForbidden), errors.Is(err, errOtherName):
		return nil, foreign
	case err != nil:
		return nil, err
	case s.Owner().OwnershipOf(name, vm, nil) == owner.Theirs:
		return nil, foreign
	}

	if err := s.checkNotCopied(ctx, vm); err != nil {
		return nil, err
	}
	return &VM{VM: vm, Tagged: true, fromFork: true}, nil
}

// checkNotCopied refuses the fork's VM to a Machine that was copied from another cluster. Such a copy is younger
// than its VM, but so is a Machine that a migration has restored. Only the Node tells the two apart.
func (s *Scope) checkNotCopied(ctx context.Context, vm *spi.VM) error {
	olderThanMachine := vm.Created.Before(s.Machine.CreationTimestamp.Add(-clockSlack))
	if s.Placement != nil || s.inherited() || !olderThanMachine {
		return nil
	}
	if agrees, err := s.manager.Cluster.NodeAgrees(ctx, s.Machine); agrees || err != nil {
		return err
	}
	return problem.New(codes.FailedPrecondition,
		"the provider ID names VM %q, which has no mark, is older than the Machine and is no Node of this cluster, so it is left alone. %s; or, %s",
		vm.Name, s.Owner().HowToTakeOver(""), absence.VMGoneHint)
}

// onlyVMOf returns the VM of the vApp that the provider ID names.
func (s *Scope) onlyVMOf(ctx context.Context, vAppID string) (*spi.VM, error) {
	vApp, err := s.Class.VCD.VAppByID(ctx, vAppID)
	if err != nil {
		return nil, err
	}
	if vApp.Name == s.Machine.Name && len(vApp.VMs) == 0 {
		// The fork's clone may still be running. If it is not, the placement lets a delete remove the empty vApp.
		if s.Placement == nil {
			if s.Placement, err = s.placementInVApp(ctx, vAppID, true); err != nil {
				return nil, err
			}
		}
		if vApp, err = s.Class.VCD.SettledVApp(ctx, spi.Place{VDCID: vApp.VDCID, VApp: vApp.Name}); err != nil {
			return nil, err
		}
	}
	switch {
	case vApp == nil:
		return nil, absence.ErrGone
	case vApp.Name != s.Machine.Name && !s.isRenamedForkVApp(vApp):
		return nil, errOtherName
	case len(vApp.VMs) == 0:
		return nil, absence.ErrGone
	case len(vApp.VMs) > 1:
		return nil, problem.New(codes.FailedPrecondition, "the provider ID names vApp %q, which holds %d VMs instead of one; move the other VMs out of it", vApp.Name, len(vApp.VMs))
	}
	return vApp.VMs[0], nil
}

// isRenamedForkVApp reports whether a vApp of another name holds the Machine's VM, or did when the placement was written.
func (s *Scope) isRenamedForkVApp(vApp *spi.VApp) bool {
	if len(vApp.VMs) == 0 {
		return s.Placement != nil
	}
	return len(vApp.Named(s.Machine.Name)) > 0
}

// proveForkVMGone is proveGone for a Machine of the fork. Its UUID may be that of the vApp and not of the VM, so the VM is also looked for by name.
func (s *Scope) proveForkVMGone(ctx context.Context, uuid string, refusal error) error {
	prover := s.Class.ProverAt(s.Placement.Site)
	if err := prover.CheckSameVCD(); err != nil {
		return err
	}
	vApp, err := prover.ReadVApp(ctx)
	if err != nil {
		return err
	}
	holdsName := len(vApp.Named(s.Machine.Name)) > 0
	singleVAppOccupied := !s.Placement.Shared && vApp != nil && len(vApp.VMs) > 0
	if holdsName || singleVAppOccupied {
		return fmt.Errorf("the VM is still in %s, though VCD has refused a request for it: %w", s.Placement, refusal)
	}
	return prover.NotElsewhere(ctx, vApp, uuid, refusal)
}
