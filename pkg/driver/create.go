package driver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

const (
	diagnosisTimeout = 10 * time.Second
	// maxGiveBacks bounds what one call costs the stock when standbys do not hold what is lacking.
	maxGiveBacks = 4
)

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
	s, err := d.subject(ctx, machine, req.MachineClass, req.Secret)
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

	vm, err := d.makeNode(ctx, s, req.Machine)
	// What was made would hold quota for the minutes until MCM tries again. A claimed VM held it before.
	if errors.Is(err, spi.ErrExhausted) && (s.placement == nil || s.placement.VMID == "") {
		if cleanup := d.removeAll(ctx, s); cleanup != nil {
			err = fmt.Errorf("%w; removing what was made failed too: %s", err, cleanup.Error())
		}
	}
	if err != nil && s.outranksClass() {
		err = fmt.Errorf("%w; the Machine is bound to %s, so replace it if it should follow its class elsewhere", err, s.placement)
	}
	return s, vm, err
}

// makeNode takes the room that it lacks from standby VMs, one at a time.
func (d *Driver) makeNode(ctx context.Context, s *subject, requested *v1alpha1.Machine) (*held, error) {
	d.spares.creates.Add(1)
	defer d.spares.creates.Add(-1)
	for given := 0; ; given++ {
		vm, err := d.obtain(ctx, s, requested)
		if err == nil {
			err = d.provision(ctx, s, vm)
		}
		// A VM that is off holds nothing that a power-on needs.
		var failed stepError
		if !errors.Is(err, spi.ErrExhausted) || errors.As(err, &failed) && failed.step == powerOnStep || given == maxGiveBacks || !d.giveBackStandby(ctx, s) {
			return vm, err
		}
	}
}

// outranksClass reports whether the class would now put the VM in another place.
func (s *subject) outranksClass() bool {
	at := s.placement
	return at != nil && at.VMID == "" && (!at.inVDC(s.vdcName()) || at.Shared != (s.spec.VAppName != "") || at.Shared && !strings.EqualFold(at.VApp, s.spec.VAppName))
}

// checkName keeps Machine, VM, host and Node to one name.
func checkName(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return problemf(codes.InvalidArgument, "metadata.name: %q cannot be a host name, which has at most 63 letters, digits and hyphens and no dots; shorten or change the Machine's name", name)
	}
	return nil
}
