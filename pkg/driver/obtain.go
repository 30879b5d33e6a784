package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// obtain returns the Machine's VM: that of an earlier call, a spare one, or a new clone.
func (d *Driver) obtain(ctx context.Context, s *subject, requested *v1alpha1.Machine) (_ *held, err error) {
	if s.placement != nil && s.placement.VMID != "" {
		if vm, err := s.resumeClaim(ctx); !errors.Is(err, errGone) {
			return vm, err
		}
		s.placement = nil
	}
	at := s.placement
	if at == nil {
		if at, err = s.newPlacement(ctx, s.machine.Name); errors.Is(err, spi.ErrInvalid) {
			return nil, cmp.Or(s.diagnose(ctx), err)
		} else if err != nil {
			return nil, err
		}
	}

	// Looking comes before recording, so that no placement ever explains a VM that was there first.
	vApp, err := s.look(ctx, at)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", at, err)
	}
	vm, err := s.choose(ctx, at, vApp.Named(s.machine.Name))
	if err != nil {
		return nil, err
	}
	if vm == nil {
		if err := s.refuseForeignVApp(vApp); err != nil {
			return nil, err
		}
	}
	if vm == nil && s.placement != nil && !s.reaches(s.placement.site) {
		// A clone here could be the Machine's second VM.
		return nil, s.sameVCD(s.placement.site)
	}
	if vm == nil {
		// A class that does not fit VCD leaves no trace, so its Machine can go without asking VCD.
		b, err := s.resolve(ctx, at.VDCID)
		if err != nil {
			return nil, err
		}
		if _, err := d.checkGuest(ctx, s.class, b.template); err != nil {
			return nil, err
		}
		// A Machine that is too late to join would only destroy the VM.
		if s.placement == nil && time.Now().Before(d.cloneDeadline(s.machine)) {
			if vm, err = d.claimSpare(ctx, s, requested, *at, b); vm != nil || err != nil {
				return vm, err
			}
		}
	}
	if s.placement == nil {
		if err := d.record(ctx, requested, at); err != nil {
			return nil, err
		}
		s.placement = at
	}
	if vm != nil {
		return vm, d.followAddress(ctx, s, requested)
	}
	return d.cloneFor(ctx, s)
}

func (d *Driver) cloneFor(ctx context.Context, s *subject) (*held, error) {
	at, began := s.placement, time.Now()
	d.tell(s, "VMCloning", "Cloning template %q into %s", s.spec.VAppTemplateName, at)
	named, err := d.clone(ctx, s)
	if err != nil {
		return nil, fmt.Errorf("clone VM %q into vApp %q, on network %s: %w", s.machine.Name, at.VApp, s.networkNames(), err)
	}
	vm, err := s.choose(ctx, at, named)
	if err != nil {
		return nil, err
	} else if vm == nil {
		return nil, fmt.Errorf("an earlier clone of VM %q had failed, and has been removed", s.machine.Name)
	}
	d.options.StepTook("clone", time.Since(began))
	d.tell(s, "VMCloned", "Cloned VM %s in %s, any wait for its turn included", vm.ID, since(began))
	return vm, nil
}

func (c *class) networkNames() string {
	var names []string
	for _, nic := range c.spec.NICs() {
		names = append(names, strconv.Quote(nic.NetworkName))
	}
	return strings.Join(names, " and ")
}

// look reads the vApp, waiting for it to settle only if a VM of the Machine's name is unfinished.
func (s *subject) look(ctx context.Context, at *placement) (*spi.VApp, error) {
	vApp, err := s.vcd.VApp(ctx, at.place())
	if err == nil && slices.ContainsFunc(vApp.Named(s.machine.Name), (*spi.VM).Unfinished) {
		vApp, err = s.vcd.SettledVApp(ctx, at.place())
	}
	return vApp, err
}

// choose returns the one VM to carry on with, or nil if there is none. It
// removes the Machine's failed clones and never-started doubles.
func (s *subject) choose(ctx context.Context, at *placement, named []*spi.VM) (chosen *held, err error) {
	own, foreign, err := s.sortOut(ctx, named)
	if err != nil {
		return nil, err
	}
	for _, vm := range own {
		switch {
		case chosen == nil && !vm.Unfinished():
			chosen = vm
		case !vm.Deployed:
			if err := s.vcd.DeleteVM(ctx, vm.VM, 0); err != nil {
				return nil, fmt.Errorf("remove the leftover VM %q (%s): %w", vm.Name, vm.ID, err)
			}
		}
	}
	if chosen == nil && foreign != nil {
		return nil, problemf(codes.AlreadyExists, "%s already has a VM named %q (%s) that this cluster did not make; it is left alone, so rename it or replace the Machine", at, foreign.Name, foreign.ID)
	}
	return chosen, nil
}

// clone tries a second time if VCD refuses something that a name stood for, as
// it does when a template has been replaced under its name.
func (d *Driver) clone(ctx context.Context, s *subject) ([]*spi.VM, error) {
	named, err := d.cloneOnce(ctx, s)
	if errors.Is(err, spi.ErrForbidden) || errors.Is(err, spi.ErrRejected) {
		s.vcd.ForgetLookups()
		return d.cloneOnce(ctx, s)
	}
	return named, err
}

func (d *Driver) cloneOnce(ctx context.Context, s *subject) ([]*spi.VM, error) {
	b, err := s.resolve(ctx, s.placement.VDCID)
	if err != nil {
		return nil, err
	}
	return s.vcd.Clone(ctx, spi.CloneRequest{
		Place:           s.placement.place(),
		VAppDescription: s.owner().vAppMark(),
		Merge:           s.placement.Shared,
		Name:            s.machine.Name,
		Description:     s.owner().vmMark(s.machine.Name),
		Template:        b.template,
		StoragePolicy:   b.storage,
		Sizing:          b.sizing,
		Placement:       b.placement,
		NICs:            b.nics,
		Wanted:          s.machine.CreationTimestamp.Time,
		Needed:          d.cloneDeadline(s.machine),
	})
}
