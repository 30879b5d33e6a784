package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

const howToLetGo = "if you have made sure that no VM of this Machine is left, annotate the Machine with " + api.AnnotationVMGone + "=true"

// proveGone is for a VM that VCD refuses to show, as it does a deleted one and
// a hidden one alike. It returns errGone only if the VM's vApp agrees.
func (s *subject) proveGone(ctx context.Context, vmID string, refusal error) error {
	at, err := s.presumedSite(ctx)
	if err != nil {
		return unproved(err)
	}
	if err := s.sameVCD(at); err != nil {
		return err
	}
	vApp, err := s.witness(ctx, at)
	if err != nil {
		return err
	}
	if vApp.Holds(vmID) {
		return fmt.Errorf("VM %s is still in %s: %w", vmID, at, refusal)
	}
	return s.confirmNotElsewhere(ctx, at, vApp, vmID, refusal)
}

// confirmNotElsewhere returns errGone unless the VM has been moved out of the vApp that was read, or its vApp renamed.
// A listing can lag, so it only says where else to look. The ID is a VM's or, for the fork's Machines, perhaps a vApp's.
func (s *subject) confirmNotElsewhere(ctx context.Context, at site, read *spi.VApp, id string, refusal error) error {
	listed, err := s.listing(ctx, at.VDCID, recent)
	if err != nil {
		return unproved(err)
	}
	for _, vm := range listed {
		matches := vm.ID == id || vm.VAppID == id
		alreadyRead := read != nil && vm.VAppID == read.ID
		if matches && !alreadyRead {
			return cmp.Or(s.confirmNotIn(ctx, vm.VAppID, vm.ID, refusal), errGone)
		}
	}
	return errGone
}

// proveDeleted is proveGone for a VM that has just been read, so that its vApp is known for sure.
func (s *subject) proveDeleted(ctx context.Context, vm *spi.VM, refusal error) error {
	if err := s.confirmNotIn(ctx, vm.VAppID, vm.ID, refusal); err != nil {
		return err
	}
	return s.proveGone(ctx, vm.ID, refusal)
}

// confirmNotIn returns nil if the vApp lacks the VM, or is refused too. That alone is no proof.
func (s *subject) confirmNotIn(ctx context.Context, vAppID, vmID string, refusal error) error {
	vApp, err := s.vcd.VAppByID(ctx, vAppID)
	switch {
	case err == nil && vApp.Holds(vmID):
		return fmt.Errorf("VM %s is still in vApp %q: %w", vmID, vApp.Name, refusal)
	case err != nil && !errors.Is(err, spi.ErrForbidden):
		return unproved(err)
	}
	return nil
}

// sameVCD refuses a proof of absence from another VCD or org than the site's. A restored
// copy of a VCD has the same IDs, so only the address tells the two apart.
func (c *class) sameVCD(at site) error {
	if c.reaches(at) {
		return nil
	}
	return unproved(fmt.Errorf("it was made in %s, and the Secret now names org %q at %s, which has never shown it; point the Secret back", at, c.secret.Org, c.secret.URL))
}

// followAddress is for a Machine whose VM has just been seen, which shows that the Secret's address is a new one of the same VCD.
func (d *Driver) followAddress(ctx context.Context, s *subject, machine *v1alpha1.Machine) error {
	if s.placement == nil || s.reaches(s.placement.site) {
		return nil
	}
	s.placement.Host, s.placement.Org = s.secret.URL, s.secret.Org
	return d.record(ctx, machine, s.placement)
}

// presumedSite falls back on the class for a Machine that has lost its
// placement. Nobody is then known to have seen the VM.
func (s *subject) presumedSite(ctx context.Context) (site, error) {
	if s.placement != nil {
		return s.placement.site, nil
	}
	p, err := s.newPlacement(ctx, s.machine.Name)
	if err != nil {
		return site{}, err
	}
	p.User, p.UserID = "", ""
	return p.site, nil
}

// witness reads a vApp in a way that proves that what it lacks does not exist:
// directly, with no clone running, and as a user from whom it is not merely
// hidden. It returns nil if the vApp itself is proved gone.
func (c *class) witness(ctx context.Context, at site) (*spi.VApp, error) {
	vApp, err := c.vcd.SettledVApp(ctx, at.place())
	if err != nil {
		return nil, unproved(fmt.Errorf("read %s: %w", at, err))
	}
	if vApp == nil {
		err = c.wouldSee(ctx, at)
	}
	if err != nil {
		return nil, unproved(err)
	}
	return vApp, nil
}

// wouldSee returns nil if the current user would see the site's vApp, were it there.
func (c *class) wouldSee(ctx context.Context, at site) error {
	user, err := c.vcd.Login(ctx)
	if err != nil {
		return err
	}
	if user.Name == at.User && user.ID == at.UserID {
		return nil
	}

	listed, err := c.listing(ctx, at.VDCID, recent)
	if err != nil {
		return err
	}
	// A VM of the cluster that this user has made itself says nothing about another user's.
	cluster := c.ownerAt(at)
	if slices.ContainsFunc(listed, func(vm spi.ListedVM) bool {
		return cluster.tagged(vm.ID, vm.Metadata) && vm.OwnerName != user.Name
	}) {
		return nil
	}
	return fmt.Errorf("user %q does not see %s, but did not make it and sees no other VM of this cluster that somebody else made", user.Name, at)
}

func unproved(why error) error {
	return problemf(codes.Unavailable, "cannot prove that the VM is gone: %w; %s", why, howToLetGo)
}
