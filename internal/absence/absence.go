// Package absence proves that a VM is gone.
//
// VCD answers 403 both for a deleted VM and for one that the user may not see, and its queries lag. So the only proof
// is a direct read of the VM's vApp. It must be made while no clone runs there, and by a user who is known to see that vApp.
package absence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// ErrGone says that there is no VM. It is returned only with proof, never as a guess.
var ErrGone = problem.New(codes.NotFound, "the Machine has no VM")

// VMGoneHint tells an operator how to let a Machine go whose VM cannot be proved gone.
const VMGoneHint = "if you have made sure that no VM of this Machine is left, annotate the Machine with " + api.AnnotationVMGone + "=true"

// Prover proves things absent from one site. It needs no Machine.
type Prover struct {
	// VCD is the client that the Secret gives now, which may not be the one that made the VM.
	VCD    *spi.Client
	Secret *api.Secret
	// Site is where the VM was put, and Owner the cluster that put it there.
	Site  record.Site
	Owner owner.Owner
}

// Unproved wraps the reason why it is not known whether a VM is gone.
func Unproved(why error) error {
	return problem.New(codes.Unavailable, "cannot prove that the VM is gone: %w; %s", why, VMGoneHint)
}

// Reaches reports whether the Secret still names the VCD and the org of the site.
func Reaches(secret *api.Secret, at record.Site) bool {
	return at.Host == secret.URL && strings.EqualFold(at.Org, secret.Org)
}

// VMGone finds out why VCD has refused to show a VM. It returns ErrGone if the VM's vApp does not hold it
// either, and otherwise why the VM may still be there. It never returns nil.
func (p Prover) VMGone(ctx context.Context, vmID string, refusal error) error {
	if err := p.CheckSameVCD(); err != nil {
		return err
	}
	vApp, err := p.ReadVApp(ctx)
	if err != nil {
		return err
	}
	if vApp.Holds(vmID) {
		return fmt.Errorf("VM %s is still in %s, though VCD has refused a request for it: %w", vmID, p.Site, refusal)
	}
	return p.NotElsewhere(ctx, vApp, vmID, refusal)
}

// CheckSameVCD refuses a proof from another VCD or org than the site's. A restored copy of
// a VCD has the same IDs, so only the address tells the two apart.
func (p Prover) CheckSameVCD() error {
	if Reaches(p.Secret, p.Site) {
		return nil
	}
	return Unproved(fmt.Errorf("it was made in %s, but the Secret now names org %q at %s, which has never shown it; point the Secret back at the earlier address and org",
		p.Site, p.Secret.Org, p.Secret.URL))
}

// ReadVApp reads the site's vApp in a way that proves that what it lacks does not exist. It returns nil if the vApp itself is proved gone.
func (p Prover) ReadVApp(ctx context.Context) (*spi.VApp, error) {
	vApp, err := p.VCD.SettledVApp(ctx, p.Site.Place())
	if err != nil {
		return nil, Unproved(fmt.Errorf("read %s: %w", p.Site, err))
	}
	if vApp == nil {
		if err := p.CheckUserCanSee(ctx); err != nil {
			return nil, Unproved(err)
		}
	}
	return vApp, nil
}

// CheckUserCanSee returns nil if the current user would see the site's vApp, were it there.
func (p Prover) CheckUserCanSee(ctx context.Context) error {
	user, err := p.VCD.Login(ctx)
	if err != nil {
		return err
	}
	if user.Name == p.Site.User && user.ID == p.Site.UserID {
		return nil
	}

	listed, err := owner.ListVMs(ctx, p.VCD, p.Site.VDCID, owner.RecentListing)
	if err != nil {
		return err
	}
	// The site was used by another user. If the current user sees one of the cluster's VMs that somebody
	// else owns, it would see this vApp too. A VM of its own does not show that.
	for _, vm := range listed {
		if p.Owner.Tagged(vm.ID, vm.Metadata) && vm.OwnerName != user.Name {
			return nil
		}
	}
	return fmt.Errorf("user %q does not see %s, which may only be hidden from this user; share the vApp with the user, or use the account that created it", user.Name, p.Site)
}

// NotElsewhere returns ErrGone unless the VM has been moved out of the vApp that was read, or its vApp has been renamed.
// A listing can lag, so it only says where else to look. The ID is a VM's. If FPT Cloud's fork of MCM made the Machine, it may be a vApp's.
func (p Prover) NotElsewhere(ctx context.Context, read *spi.VApp, id string, refusal error) error {
	listed, err := owner.ListVMs(ctx, p.VCD, p.Site.VDCID, owner.RecentListing)
	if err != nil {
		return Unproved(err)
	}
	for _, vm := range listed {
		matches := vm.ID == id || vm.VAppID == id
		alreadyRead := read != nil && vm.VAppID == read.ID
		if matches && !alreadyRead {
			return cmp.Or(CheckNotInVApp(ctx, p.VCD, vm.VAppID, vm.ID, refusal), ErrGone)
		}
	}
	return ErrGone
}

// CheckNotInVApp returns nil if the vApp lacks the VM, or is refused too. That alone is no proof.
func CheckNotInVApp(ctx context.Context, vcd *spi.Client, vAppID, vmID string, refusal error) error {
	vApp, err := vcd.VAppByID(ctx, vAppID)
	switch {
	case errors.Is(err, spi.ErrForbidden):
		return nil
	case err != nil:
		return Unproved(err)
	case vApp.Holds(vmID):
		return fmt.Errorf("VM %s is still in vApp %q, though VCD has refused a request for it: %w", vmID, vApp.Name, refusal)
	}
	return nil
}
