package driver

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// State is how the VM of a Machine stands.
type State string

// The states, worded for an Event.
const (
	On        State = "powered on"
	Off       State = "powered off"
	Suspended State = "suspended"
	// Gone is proved.
	Gone State = "gone"
	// Unknown is any other state, or that of a VM which a listing lacks.
	Unknown State = "in an unknown state"
)

func stateOf(power spi.Power) State {
	switch power {
	case spi.PowerOn:
		return On
	case spi.PowerOff:
		return Off
	case spi.PowerSuspended:
		return Suspended
	default:
		return Unknown
	}
}

// Inventory returns the state of each of the class's Machines that has a
// provider ID, from the listing that all callers share. A listing can lag or
// skip a VM, so it gives hints for Observe to confirm, and never says Gone.
func (d *Driver) Inventory(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret) (map[string]State, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	c, err := d.open(machineClass, secret)
	if err != nil {
		return nil, err
	}
	listed, err := d.listedMachines(ctx, c, min(recent, d.options.HintAge))
	if err != nil {
		return nil, err
	}
	states := map[string]State{}
	for name, vm := range listed {
		states[name] = stateOf(vm.Power)
	}
	return states, nil
}

// listedMachines maps the name of each of the class's Machines that has a
// provider ID to its VM, which is zero if it is not listed.
func (d *Driver) listedMachines(ctx context.Context, c *class, maxAge time.Duration) (map[string]spi.ListedVM, error) {
	byVDC, err := d.machinesByVDC(ctx, c)
	if err != nil {
		return nil, err
	}
	byName := map[string]spi.ListedVM{}
	for vdcID, machines := range byVDC {
		listed, err := c.listing(ctx, vdcID, maxAge)
		if err != nil {
			return nil, err
		}
		for _, machine := range machines {
			byName[machine.Name] = listedVMOf(machine, listed)
		}
	}
	return byName, nil
}

// machinesByVDC sorts the class's Machines that have a provider ID by the ID of their VDC.
func (d *Driver) machinesByVDC(ctx context.Context, c *class) (map[string][]*v1alpha1.Machine, error) {
	byVDC := map[string][]*v1alpha1.Machine{}
	for _, machine := range d.cluster.CachedMachines() {
		if machine.Spec.Class.Name != c.object.Name || machine.Spec.ProviderID == "" {
			continue
		}
		p, _ := placementOf(machine) // without one, the class's VDC is the best guess
		at, err := (&subject{class: c, machine: machine, placement: p}).presumedSite(ctx)
		if err != nil {
			return nil, err
		}
		byVDC[at.VDCID] = append(byVDC[at.VDCID], machine)
	}
	return byVDC, nil
}

func listedVMOf(machine *v1alpha1.Machine, listed []spi.ListedVM) spi.ListedVM {
	// An ID of the fork's may be that of the vApp.
	id, _ := api.ParseProviderID(machine.Spec.ProviderID)
	if i := slices.IndexFunc(listed, func(vm spi.ListedVM) bool { return id != "" && (vm.ID == id || vm.VAppID == id) }); i >= 0 {
		return listed[i]
	}
	return spi.ListedVM{}
}

// Observation is what a direct read shows of the VM of a Machine.
type Observation struct {
	State State
	// Address is that of the primary NIC, or empty.
	Address string
	// Phases and Failure are what the guest reports of its boot, capped and cleaned.
	Phases  []string
	Failure string
}

// Observe reads the VM of a Machine that has a provider ID.
func (d *Driver) Observe(ctx context.Context, machine *v1alpha1.Machine, machineClass *v1alpha1.MachineClass, secret *corev1.Secret) (o Observation, err error) {
	err = d.withVM(ctx, machine, machineClass, secret, func(_ context.Context, _ *subject, vm *held) error {
		o.State = stateOf(vm.Power())
		o.Phases, o.Failure = guest.Report(vm.ExtraConfig)
		if addresses := vm.addresses(); len(addresses) > 0 {
			o.Address = addresses[0].Address
		}
		return nil
	})
	if errors.Is(err, errGone) {
		return Observation{State: Gone}, nil
	}
	return o, err
}

// ToolsRunning reports whether VMware Tools runs in the Machine's guest, which only the listing says.
func (d *Driver) ToolsRunning(ctx context.Context, machine *v1alpha1.Machine, machineClass *v1alpha1.MachineClass, secret *corev1.Secret) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	c, err := d.open(machineClass, secret)
	if err != nil {
		return false, err
	}
	listed, err := d.listedMachines(ctx, c, d.options.HintAge)
	return listed[machine.Name].ToolsRunning, err
}

// PowerOn starts, or resumes, the VM of a Machine that has a provider ID.
func (d *Driver) PowerOn(ctx context.Context, machine *v1alpha1.Machine, machineClass *v1alpha1.MachineClass, secret *corev1.Secret) error {
	return d.withVM(ctx, machine, machineClass, secret, func(ctx context.Context, s *subject, vm *held) error {
		_, err := s.powerOn(ctx, vm)
		return err
	})
}

// Reset presses the reset button of the VM of a Machine that has a provider ID.
func (d *Driver) Reset(ctx context.Context, machine *v1alpha1.Machine, machineClass *v1alpha1.MachineClass, secret *corev1.Secret) error {
	return d.withVM(ctx, machine, machineClass, secret, func(ctx context.Context, s *subject, vm *held) error {
		return s.vcd.Reset(ctx, vm.VM)
	})
}

func (d *Driver) withVM(ctx context.Context, machine *v1alpha1.Machine, machineClass *v1alpha1.MachineClass, secret *corev1.Secret,
	do func(context.Context, *subject, *held) error,
) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	s, err := d.subject(ctx, machine, machineClass, secret)
	if err != nil {
		return err
	}
	vm, err := s.byProviderID(ctx)
	if err != nil {
		return err
	}
	return do(ctx, s, vm)
}
