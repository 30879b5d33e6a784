package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// byForeignID finds the VM of a Machine that the fork made. Such a VM has no
// mark, so the ID must hold the UUID of a VM, or of a vApp, named after the Machine.
func (s *subject) byForeignID(ctx context.Context, uuid string) (*held, error) {
	name := s.machine.Name
	foreign := problemf(codes.FailedPrecondition, "provider ID %q is not this provider's, and does not hold the UUID of a VM or vApp named %q; %s",
		s.machine.Spec.ProviderID, name, howToLetGo)
	if uuid == "" {
		return nil, foreign
	}

	vm, err := s.vcd.VM(ctx, uuid)
	if errors.Is(err, spi.ErrForbidden) {
		vm, err = s.onlyVMOf(ctx, uuid)
	} else if err == nil && vm.Name != name {
		return nil, foreign
	}
	switch {
	case errors.Is(err, spi.ErrForbidden) && s.placement != nil:
		// The placement was written when the VM was found, so the ID is the fork's.
		return nil, s.proveNameGone(ctx, uuid, err)
	case errors.Is(err, spi.ErrForbidden), errors.Is(err, errOtherName):
		return nil, foreign
	case err != nil:
		return nil, err
	case s.owner().judge(name, vm, nil) == theirs:
		return nil, foreign
	case s.placement == nil && !s.self.Owns(s.owner().String(), "") && vm.Created.Before(s.machine.CreationTimestamp.Add(-clockSlack)):
		// A copy of a Machine is younger than its VM, but so is one that a migration has restored. Only the Node tells them apart.
		if agrees, err := s.nodeAgrees(ctx, s.machine); err != nil {
			return nil, err
		} else if agrees {
			break
		}
		return nil, problemf(codes.FailedPrecondition, "the provider ID names VM %q, which has no mark, is older than the Machine and is no Node of this cluster, so it is left alone. %s; or, %s",
			vm.Name, s.owner().howToTakeOver(""), howToLetGo)
	}
	return &held{VM: vm, tagged: true, fromFork: true}, nil
}

var errOtherName = errors.New("not named after the Machine")

func (s *subject) onlyVMOf(ctx context.Context, vAppID string) (*spi.VM, error) {
	vApp, err := s.vcd.VAppByID(ctx, vAppID)
	if err == nil && vApp.Name == s.machine.Name && len(vApp.VMs) == 0 {
		// The fork's clone may still be running. If it is not, the placement lets a delete remove the vApp.
		if s.placement == nil {
			s.placement, err = s.placementAround(ctx, vAppID, true)
		}
		if err == nil {
			vApp, err = s.vcd.SettledVApp(ctx, spi.Place{VDCID: vApp.VDCID, VApp: vApp.Name})
		}
	}
	switch {
	case err != nil:
		return nil, err
	case vApp == nil:
		return nil, errGone
	case vApp.Name != s.machine.Name && !s.isRenamedForkVApp(vApp):
		return nil, errOtherName
	case len(vApp.VMs) == 0:
		return nil, errGone
	case len(vApp.VMs) > 1:
		return nil, problemf(codes.FailedPrecondition, "the provider ID names vApp %q, which holds %d VMs instead of one; move the others out", vApp.Name, len(vApp.VMs))
	}
	return vApp.VMs[0], nil
}

// isRenamedForkVApp reports whether a vApp of another name holds the Machine's VM, or did when the placement was written.
func (s *subject) isRenamedForkVApp(vApp *spi.VApp) bool {
	if len(vApp.VMs) == 0 {
		return s.placement != nil
	}
	return len(vApp.Named(s.machine.Name)) > 0
}

// proveNameGone is proveGone for an ID that may be a VM's or a vApp's.
func (s *subject) proveNameGone(ctx context.Context, uuid string, refusal error) error {
	if err := s.sameVCD(s.placement.site); err != nil {
		return err
	}
	vApp, err := s.witness(ctx, s.placement.site)
	if err != nil {
		return err
	}
	if len(vApp.Named(s.machine.Name)) > 0 || !s.placement.Shared && vApp != nil && len(vApp.VMs) > 0 {
		return fmt.Errorf("the VM is still in %s: %w", s.placement, refusal)
	}
	return s.confirmNotElsewhere(ctx, s.placement.site, vApp, uuid, refusal)
}
