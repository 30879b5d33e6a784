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
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

const diagnosisTimeout = 10 * time.Second

// CreateMachine makes the Machine's VM and starts it, or finishes one that an
// earlier call began. It returns only a running VM, because MCM never creates
// again once it has saved a provider ID.
func (d *Driver) CreateMachine(ctx context.Context, req *mcm.CreateMachineRequest) (*mcm.CreateMachineResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeToCreate(req.Machine))
	defer cancel()

	s, vm, err := d.create(ctx, req)
	if errors.Is(err, spi.ErrTooLate) {
		err = d.giveWay(ctx, req.Machine, err)
	}
	if err != nil {
		return nil, forMCM(err)
	}
	return &mcm.CreateMachineResponse{ProviderID: s.providerID(vm), NodeName: req.Machine.Name, Addresses: vm.addresses()}, nil
}

func (d *Driver) create(ctx context.Context, req *mcm.CreateMachineRequest) (*subject, *held, error) {
	// The cached Machine may not yet show what the previous call recorded.
	machine, err := d.cluster.Machine(ctx, req.Machine.Name)
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("read the Machine: %w", err)
	case machine == nil || machine.DeletionTimestamp != nil || machine.UID != req.Machine.UID:
		return nil, nil, problemf(codes.Aborted, "the Machine is being deleted")
	}
	s, err := d.subject(machine, req.MachineClass, req.Secret)
	if err != nil {
		return nil, nil, joined(err, checkName(machine.Name))
	}
	if machine.Spec.ProviderID != "" {
		vm, err := d.resume(ctx, s)
		return s, vm, err
	}
	if err := checkName(machine.Name); err != nil || s.mistakes != nil {
		// The mistakes are certain, so a VCD that is slow to add to them is not waited for.
		brief, cancel := context.WithTimeout(ctx, diagnosisTimeout)
		defer cancel()
		return nil, nil, joined(err, s.diagnose(brief))
	}

	vm, err := d.obtain(ctx, s, req.Machine)
	if err == nil {
		err = d.provision(ctx, s, vm)
	}
	if errors.Is(err, spi.ErrExhausted) {
		// What was made would hold quota for the minutes until MCM tries again.
		if cleanup := d.removeAll(ctx, s); cleanup != nil {
			err = fmt.Errorf("%w; removing what was made failed too: %s", err, cleanup.Error())
		}
	}
	if err != nil && s.outranksClass() {
		err = fmt.Errorf("%w; the Machine is bound to %s, so replace it if it should follow its class elsewhere", err, s.placement)
	}
	return s, vm, err
}

// outranksClass reports whether the class would now put the VM in another place.
func (s *subject) outranksClass() bool {
	at := s.placement
	return at != nil && (!at.inVDC(s.vdcName()) || at.Shared != (s.spec.VAppName != "") || at.Shared && !strings.EqualFold(at.VApp, s.spec.VAppName))
}

// checkName keeps Machine, VM, host and Node to one name.
func checkName(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return problemf(codes.InvalidArgument, "metadata.name: %q cannot be a host name, which has at most 63 letters, digits and hyphens and no dots; shorten or change the Machine's name", name)
	}
	return nil
}

// obtain returns the Machine's VM, cloning it unless an earlier call has.
func (d *Driver) obtain(ctx context.Context, s *subject, requested *v1alpha1.Machine) (_ *held, err error) {
	at := s.placement
	if at == nil {
		if at, err = s.newPlacement(ctx, s.machine.Name); errors.Is(err, spi.ErrInvalid) {
			return nil, cmp.Or(s.diagnose(ctx), err)
		} else if err != nil {
			return nil, err
		}
	}

	// Looking comes before recording, so that no placement ever explains a VM that was there first.
	named, err := s.look(ctx, at)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", at, err)
	}
	vm, err := s.choose(ctx, at, named)
	if err != nil {
		return nil, err
	}
	if vm == nil {
		// A class that does not fit VCD leaves no trace, so its Machine can go without asking VCD.
		if _, err := s.resolve(ctx, at.VDCID); err != nil {
			return nil, err
		}
	}
	if s.placement == nil {
		if err := d.record(ctx, requested, at); err != nil {
			return nil, err
		}
		s.placement = at
	}
	if vm != nil {
		return vm, nil
	}

	began := time.Now()
	d.cluster.Eventf(s.machine, corev1.EventTypeNormal, "VMCloning", "Cloning template %q into %s", s.spec.VAppTemplateName, at)
	if named, err = d.clone(ctx, s); err != nil {
		return nil, fmt.Errorf("clone VM %q into vApp %q, on network %s: %w", s.machine.Name, at.VApp, s.networkNames(), err)
	}
	if vm, err = s.choose(ctx, at, named); err != nil {
		return nil, err
	} else if vm == nil {
		return nil, fmt.Errorf("an earlier clone of VM %q had failed, and has been removed", s.machine.Name)
	}
	d.cluster.Eventf(s.machine, corev1.EventTypeNormal, "VMCloned", "Cloned VM %s in %s, any wait for its turn included", vm.ID, since(began))
	return vm, nil
}

func (c *class) networkNames() string {
	var names []string
	for _, nic := range c.spec.NICs() {
		names = append(names, strconv.Quote(nic.NetworkName))
	}
	return strings.Join(names, " and ")
}

// look returns the VMs of the Machine's name, waiting for the vApp to settle
// only if one of them is unfinished.
func (s *subject) look(ctx context.Context, at *placement) ([]*spi.VM, error) {
	vApp, err := s.vcd.VApp(ctx, at.place())
	if err == nil && slices.ContainsFunc(vApp.Named(s.machine.Name), (*spi.VM).Unfinished) {
		vApp, err = s.vcd.SettledVApp(ctx, at.place())
	}
	return vApp.Named(s.machine.Name), err
}

// choose returns the one VM to carry on with, or nil if there is none. It
// removes the Machine's failed clones and never-started doubles.
func (s *subject) choose(ctx context.Context, at *placement, named []*spi.VM) (chosen *held, err error) {
	own, foreign, err := s.claim(ctx, named)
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
